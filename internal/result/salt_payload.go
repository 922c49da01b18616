package result

import (
	"slices"
	"strings"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/subjects"
)

// ValueKey is the field that holds a return's value, and so its path among those that were redacted.
const ValueKey = "return"

// WasKept is false of a return that was stored without its value, going by the paths that were redacted.
func WasKept(value msgpack.Value, redacted []string) bool {
	return msgpack.KindOf(value) != msgpack.Absent && msgpack.KindOf(value) != msgpack.Null || !slices.Contains(redacted, ValueKey)
}

// saltFields are the entries of a load, a return or an envelope, as they were written.
type saltFields struct {
	fun, arg, funArgs, kwargs, metadata, timeout, tgt, tgtType, user, schedule msgpack.Value
	minions, syndicMinions, syndic, reason, excused, credential                msgpack.Value
	to, resource, parent, step, revision, ansible                              msgpack.Value
	jid, id, cmd, stamp, value, retcode, success, nocache, cache               msgpack.Value
	// envelope is the map in which a runner or a wheel wraps its own value, success
	// and arguments. It is nil in a minion's return.
	envelope *saltFields
}

// read takes one pass over data. Of two equal keys, the first counts.
func (f *saltFields) read(data []byte) {
	for key, value := range msgpack.Pairs(data) {
		name := msgpack.TextBytes(key)
		if field := f.field(string(name)); field != nil && *field == nil {
			*field = value
		} else if field == nil && isCredential(string(name)) {
			f.credential = value
		}
	}
}

func (f *saltFields) field(key string) *msgpack.Value {
	switch key {
	case "fun":
		return &f.fun
	case "arg":
		return &f.arg
	case "fun_args":
		return &f.funArgs
	case "kwargs":
		return &f.kwargs
	case "metadata":
		return &f.metadata
	case "timeout":
		return &f.timeout
	case "tgt":
		return &f.tgt
	case "tgt_type":
		return &f.tgtType
	case "user":
		return &f.user
	case "schedule":
		return &f.schedule
	case "minions":
		return &f.minions
	case "Minions":
		return &f.syndicMinions
	case "syndic":
		return &f.syndic
	case "reason":
		return &f.reason
	case "excused":
		return &f.excused
	case "jid":
		return &f.jid
	case "id":
		return &f.id
	case "cmd":
		return &f.cmd
	case "_stamp":
		return &f.stamp
	case ValueKey:
		return &f.value
	case "retcode":
		return &f.retcode
	case "success":
		return &f.success
	case "nocache":
		return &f.nocache
	case cacheKey:
		return &f.cache
	case "to":
		return &f.to
	case ResourceKey:
		return &f.resource
	case "parent":
		return &f.parent
	case "step":
		return &f.step
	case RevisionKey:
		return &f.revision
	case AnsibleKey:
		return &f.ansible
	}
	return nil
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
	p.Batch.Of = textAt(p.Metadata, batchKey)
	switch {
	case kind == subjects.Publish:
		p.Args, p.Announced, p.Forwarded = f.arg, f.stamp != nil && f.cmd == nil, f.to != nil
		p.Batch.read(f.kwargs.Get(batchKey))
	case kind == subjects.Expect:
		p.Parent, p.Step = msgpack.Text(f.parent), msgpack.Text(f.step)
		p.Batch.read(msgpack.Get(data, batchKey))
	case f.envelope != nil:
		p.Args = inner.funArgs
	}
	if p.Function() == Probe {
		p.Batch = Batch{} // Salt passes a job's options on to its probes
	}
	p.Return = Return{
		Minion: msgpack.Text(f.id), Resource: msgpack.Text(f.resource), Value: f.value, Retcode: f.retcode, Success: f.success, NoCache: msgpack.IsTrue(f.nocache),
		// These are salt-call, a schedule, and a runner or a wheel.
		SelfStarted: kind == subjects.Return && (f.tgt != nil || f.schedule != nil || f.envelope != nil), TargetsItself: f.tgtType != nil,
	}
	p.Reason, p.Excused, p.Ansible = msgpack.Text(f.reason), msgpack.IsTrue(f.excused), ansibleFactsOf(f.ansible)
	return p
}

// ResourceKey is the field in which a minion names the resource that it answers for.
const ResourceKey = "resource_id"

// batchKey is the option in which Salt's extension describes a batch, and the
// key in the metadata of a slice that names the batch's job.
const batchKey = "ledger_batch"

func (b *Batch) read(described msgpack.Value) {
	b.Target, b.TargetType, b.Slice = described.Get("tgt"), textAt(described, "tgt_type"), textAt(described, "slice")
	b.Minions, _ = texts(described.Get("minions"))
	b.Minions = validIDs(b.Minions)
}

// Listed returns the sorted names in a list target.
func (p *Publish) Listed() []string {
	target, kind := p.Target, p.TargetType
	if p.Batch.Target != nil {
		target, kind = p.Batch.Target, p.Batch.TargetType
	}
	if kind != "list" {
		return nil
	}
	names, _ := texts(target)
	return validIDs(append(names, strings.Split(msgpack.Text(target), ",")...))
}

func validIDs(ids []string) []string {
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" || len(id) > subjects.MaxID })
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

// BadStamp returns that time as it was written, if it is one that cannot be read.
func (p *Payload) BadStamp() msgpack.Value {
	if !truthy(p.salt.stamp) || !p.Stamp().IsZero() {
		return nil
	}
	return p.salt.stamp
}

// Began returns the time at which a runner or a wheel started, or zero.
func (p *Payload) Began() time.Time {
	if !p.Wrapped() {
		return time.Time{}
	}
	return parseStamp(p.salt.envelope.stamp)
}

func parseStamp(stamp []byte) time.Time {
	text := msgpack.Text(stamp)
	if text == "" {
		return time.Time{}
	}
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
