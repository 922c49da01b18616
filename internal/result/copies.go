package result

import (
	"bytes"
	"time"

	"jobledger/internal/encoding/msgpack"
)

// One job reaches the ledger by several routes, and some lose part of it. This
// file tells such copies from the whole.

// What stands in the place of a value that is not there.
const (
	// Masked replaces a secret.
	Masked = "[redacted]"
	// TrimmedValue is what Salt's bus leaves of a value that is too large.
	TrimmedValue = "VALUE_TRIMMED"
)

// IsPlaceholder reports whether a value only stands for one that was taken out.
func IsPlaceholder(value []byte) bool {
	return msgpack.Is(value, Masked) || msgpack.Is(value, TrimmedValue)
}

// Trimmed reports whether Salt's bus cut values out of a return. It goes by
// content and not by route, because a syndic forwards what its bus carried.
func Trimmed(data []byte) bool {
	return bytes.Contains(data, []byte(TrimmedValue)) && trimmed(msgpack.Get(data, "return"))
}

// trimmed looks where Salt does: into maps, and not into lists.
func trimmed(value []byte) bool {
	for _, inner := range msgpack.Pairs(value) {
		if trimmed(inner) {
			return true
		}
	}
	return msgpack.Is(value, TrimmedValue)
}

// Announced reports whether a publish is the bus's announcement of a job. That
// is stamped, and lacks the command and options of the load itself.
func Announced(data []byte) bool {
	return msgpack.Get(data, "_stamp") != nil && msgpack.Get(data, "cmd") == nil
}

// CacheKey is the field in which an imported record carries [CacheFacts].
const CacheKey = "_local_cache"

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

// Cached returns the facts of a record that was imported from a local_cache.
func Cached(data []byte) (facts CacheFacts, ok bool) {
	m := msgpack.Get(data, CacheKey)
	return CacheFacts{
		End: msgpack.Text(msgpack.Get(m, "end")), NoLoad: msgpack.IsTrue(msgpack.Get(m, "no_load")),
		BadLoad: msgpack.IsTrue(msgpack.Get(m, "bad_load")), NoCache: msgpack.IsTrue(msgpack.Get(m, "nocache")),
	}, m != nil
}

// EndTime returns End as a time, which is zero if there is none.
func (f CacheFacts) EndTime() time.Time {
	end, _ := time.Parse(time.RFC3339, f.End)
	return end
}

// Unanswerable reports whether the returns for a publish or an expect can
// never be known. Salt passes on none for the JID "nocache".
func Unanswerable(jid string, data []byte) bool {
	facts, _ := Cached(data)
	return jid == "nocache" || facts.NoCache
}
