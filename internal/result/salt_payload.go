package result

import (
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/subjects"
)

// ValueKey is the field that holds a return's value, and so its path among those that were redacted.
const ValueKey = "return"

// saltFields are the entries of a load, a return or an envelope, as they were written.
type saltFields struct {
	fun, arg, funArgs, kwargs, metadata, timeout, tgt, tgtType, user, schedule msgpack.Value
	minions, syndicMinions, syndic, reason, excused, credential                msgpack.Value
	jid, id, cmd, stamp, value, retcode, success, nocache, cache               msgpack.Value
	// envelope is the map in which a runner or a wheel wraps its own value, success
	// and arguments. It is nil in a minion's return.
	envelope *saltFields
}

// read takes one pass over data. Of two equal keys, the first counts.
func (f *saltFields) read(data []byte) {
	known := [...]struct {
		key  string
		into *msgpack.Value
	}{
		{"fun", &f.fun}, {"arg", &f.arg}, {"fun_args", &f.funArgs}, {"kwargs", &f.kwargs}, {"metadata", &f.metadata},
		{"timeout", &f.timeout}, {"tgt", &f.tgt}, {"tgt_type", &f.tgtType}, {"user", &f.user}, {"schedule", &f.schedule},
		{"minions", &f.minions}, {"Minions", &f.syndicMinions}, {"syndic", &f.syndic}, {"reason", &f.reason}, {"excused", &f.excused},
		{"jid", &f.jid}, {"id", &f.id}, {"cmd", &f.cmd}, {"_stamp", &f.stamp}, {ValueKey, &f.value},
		{"retcode", &f.retcode}, {"success", &f.success}, {"nocache", &f.nocache}, {cacheKey, &f.cache},
	}
	for key, value := range msgpack.Pairs(data) {
		name := msgpack.Text(key)
		if isCredential(name) {
			f.credential = value
		}
		for i := range known {
			if known[i].key == name && *known[i].into == nil {
				*known[i].into = value
			}
		}
	}
}

// Decode reads the top level of a record's data. It leaves the run to [Payload.Judge].
func Decode(kind subjects.Kind, data []byte) *Payload {
	p := &Payload{Kind: kind, Data: data}
	f := &p.salt
	f.read(data)
	// A minion can return a map like an envelope too: saltutil.find_job does.
	var inner saltFields
	if f.fun == nil || OnMaster(msgpack.Text(f.fun)) {
		if fun := textAt(f.value, "fun"); OnMaster(fun) && (f.fun == nil || msgpack.Is(f.fun, fun)) {
			f.envelope = new(saltFields)
			f.envelope.read(f.value)
			inner = *f.envelope
		}
	}
	p.Publish = Publish{
		Fun: either(f.fun, inner.fun), Args: f.funArgs, Target: f.tgt, Metadata: f.findMetadata(),
		JID: msgpack.Text(either(f.jid, inner.jid)), User: msgpack.Text(either(f.user, inner.user)),
		TargetType: msgpack.Text(f.tgtType), Schedule: msgpack.Text(f.schedule), Syndic: msgpack.Text(f.syndic), Timeout: msgpack.Number(f.timeout),
	}
	if kind == subjects.Publish {
		p.Args, p.Announced = f.arg, f.stamp != nil && f.cmd == nil
	} else if f.envelope != nil {
		p.Args = inner.funArgs
	}
	p.Return = Return{
		Minion: msgpack.Text(f.id), Value: f.value, Retcode: f.retcode, Success: f.success, NoCache: msgpack.IsTrue(f.nocache),
		// These are salt-call, a schedule, and a runner or a wheel.
		SelfStarted: kind == subjects.Return && (f.tgt != nil || f.schedule != nil || f.envelope != nil), TargetsItself: f.tgtType != nil,
	}
	p.Reason, p.Excused = msgpack.Text(f.reason), msgpack.IsTrue(f.excused)
	return p
}

func either(value, otherwise msgpack.Value) msgpack.Value {
	if value == nil {
		return otherwise
	}
	return value
}

// KeywordsKey marks the argument that holds a call's keyword arguments.
const KeywordsKey = "__kwarg__"

// IsKeywords reports whether an argument is such a map.
func IsKeywords(arg []byte) bool { return msgpack.IsTrue(msgpack.Get(arg, KeywordsKey)) }

func (f *saltFields) findMetadata() msgpack.Value {
	places := []msgpack.Value{f.metadata, f.kwargs.Get("metadata")}
	for arg := range msgpack.Items(f.arg) {
		if IsKeywords(arg) {
			places = append(places, msgpack.Get(arg, "metadata"))
		}
	}
	for _, metadata := range places {
		if msgpack.KindOf(metadata) == msgpack.Map {
			return metadata
		}
	}
	return nil
}

// Wrapped reports whether Value is a runner's or a wheel's envelope, which holds its arguments too.
func (p *Payload) Wrapped() bool { return p.salt.envelope != nil }

// WithoutValue returns the data of a return, less its Value.
func (p *Payload) WithoutValue() msgpack.Value { return msgpack.Set(p.Data, ValueKey, nil) }

// ListedMinions returns the ids as they are listed, and whether all are strings in a list.
// The load that a syndic forwards has a list of its own.
func (p *Payload) ListedMinions() ([]string, bool) {
	own, ok := texts(p.salt.minions)
	forwarded, alsoOK := texts(p.salt.syndicMinions)
	return append(own, forwarded...), ok && alsoOK
}

// Stamp returns the time at which a master saw the payload, or zero.
func (p *Payload) Stamp() time.Time { return parseStamp(p.salt.stamp) }

// StampText returns that time as it was written.
func (p *Payload) StampText() string { return msgpack.Text(p.salt.stamp) }

// Began returns the time at which a runner or a wheel started, or zero.
func (p *Payload) Began() time.Time {
	if !p.Wrapped() {
		return time.Time{}
	}
	return parseStamp(p.salt.envelope.stamp)
}

func parseStamp(stamp []byte) time.Time {
	text := msgpack.Text(stamp)
	for _, layout := range []string{"2006-01-02T15:04:05", time.RFC3339, time.DateTime, time.DateTime + "Z07:00", "2006-01-02_15:04:05"} {
		if t, err := time.Parse(layout, text); err == nil && t.UTC().Year() > 1 && t.UTC().Year() <= 9999 {
			return t.UTC()
		}
	}
	return time.Time{}
}

// MissingData returns the data of a record that declares minions missing from a job of fun.
func MissingData(fun msgpack.Value, minions []string, reason string, excused bool) msgpack.Value {
	fields := map[string]any{"fun": fun, "minions": minions, "reason": reason}
	if excused {
		fields["excused"] = true
	}
	data, _ := msgpack.Marshal(fields) // always encodes
	return data
}
