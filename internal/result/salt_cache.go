package result

import (
	"cmp"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/subjects"
)

// The shapes of Salt's job cache: what an import takes from one, and what the ledger answers as one.

// cacheKey is the field in which an imported record carries [CacheFacts].
const cacheKey = "_local_cache"

// CacheFacts are what a local_cache knew of a job beside its payloads.
type CacheFacts struct {
	// End is the job's end time in RFC 3339, if the cache had one.
	End string `json:"end,omitempty"`
	// NoLoad is true if the cache had no load, so that no return stands in for one.
	NoLoad bool `json:"no_load,omitempty"`
	// BadLoad is true if it had one that cannot be read, and may yet be restored.
	BadLoad bool `json:"bad_load,omitempty"`
	// NoCache is true if the cache dropped the returns, so that none is missing.
	NoCache bool `json:"nocache,omitempty"`
}

// AddTo returns data with the facts.
func (f CacheFacts) AddTo(data []byte) []byte {
	facts, _ := msgpack.Marshal(f) // always encodes
	return msgpack.Set(data, cacheKey, facts)
}

// Cached returns the facts of a record that was imported from a local_cache.
func (p *Payload) Cached() (facts CacheFacts, ok bool) {
	m := p.salt.cache
	return CacheFacts{textAt(m, "end"), msgpack.IsTrue(m.Get("no_load")), msgpack.IsTrue(m.Get("bad_load")), msgpack.IsTrue(m.Get("nocache"))}, m != nil
}

// EndTime returns End as a time, which is zero if there is none.
func (f CacheFacts) EndTime() time.Time {
	if f.End == "" {
		return time.Time{}
	}
	end, _ := time.Parse(time.RFC3339, f.End)
	return end
}

// NoCacheJID is the JID that Salt gives, again and again, to jobs whose returns it does not pass on.
const NoCacheJID = "nocache"

// Unanswerable reports whether the returns for a publish or an expect can never be known.
func (p *Payload) Unanswerable(jid string) bool {
	facts, _ := p.Cached()
	return jid == NoCacheJID || facts.NoCache
}

// WithEchoes returns the data of a cached return, with what its minion had echoed of
// the load and the cache dropped. Verdicts and redaction both go by a return's function.
func (p *Payload) WithEchoes(load *Payload, jid, minion string) []byte {
	own := cmp.Or(p.salt.envelope, &saltFields{})
	var entries [][]byte
	echo := func(key string, value []byte) {
		if value != nil {
			entries = append(entries, msgpack.FromText(key), value)
		}
	}
	echo("jid", msgpack.FromText(jid))
	echo("id", msgpack.FromText(minion))
	echo("fun", either(load.salt.fun, own.fun))
	echo("fun_args", load.salt.arg)
	echo("user", either(load.salt.user, own.user))
	for key, value := range msgpack.Pairs(p.Data) {
		entries = append(entries, key, value)
	}
	return msgpack.MapOf(entries...)
}

// The fields for what a local_cache keeps in files of their own.
const (
	MinionsKey   = "minions"
	SyndicKey    = "syndic"
	OutputterKey = "out"
)

// AsLoad returns a publish, or the return that stands in for one, as get_load does.
func (p *Payload) AsLoad(jid, minion string) msgpack.Value {
	return msgpack.Rewrite(p.Data, func(key string, value []byte) []byte {
		switch {
		case key == "minions", key == "Minions", key == cacheKey:
			return nil
		case key == "jid":
			return msgpack.FromText(jid)
		case key == "id" && p.Kind == subjects.Return:
			return msgpack.FromText(minion)
		}
		return value
	})
}

// AsOutline returns the part of a load that Salt's lists show.
func (p *Payload) AsOutline() msgpack.Value {
	return msgpack.Rewrite(p.Data, func(key string, value []byte) []byte {
		switch {
		case key == "fun", key == "tgt", key == "tgt_type", key == "user", key == "metadata", key == "arg" && msgpack.KindOf(value) == msgpack.Array:
			return value
		case key == "kwargs" && msgpack.Get(value, "metadata") != nil:
			return msgpack.Only(value, "metadata")
		}
		return nil
	})
}

// AsCachedReturn returns the part of a return's data that get_jid does.
func AsCachedReturn(data []byte) msgpack.Value { return msgpack.Only(data, CachedKeys...) }

// CachedKeys are the fields of that part.
var CachedKeys = []string{ValueKey, "retcode", "success", OutputterKey}
