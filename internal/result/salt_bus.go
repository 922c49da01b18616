package result

import (
	"cmp"
	"strings"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/subjects"
)

// A BusEvent is a job's event on Salt's bus, in the shape that Salt gives its job cache.
type BusEvent struct {
	Kind        subjects.Kind
	JID, Minion string
	Occurred    time.Time // or zero
	Data        msgpack.Value
}

// FromBus reports false for the events of the bus that are about no job. No event names
// the master whose bus it was on, so the caller does, if it knows.
func FromBus(tag string, data msgpack.Value, master string) (BusEvent, bool) {
	p := Decode("", data)
	class, id, verb, minion := splitTag(tag, p.JID)
	r := BusEvent{JID: id, Occurred: p.Stamp(), Data: data}
	stamped := !r.Occurred.IsZero()
	if !stamped {
		r.Occurred, _ = ParseJID(id) // if that fails too, it occurs now
	}

	onMaster, runner := class == "run" || class == "wheel", cmp.Or(master, "master")
	switch {
	case msgpack.Is(p.salt.cmd, "_minion_event"):
		// A minion chose this tag, and speaks for no job.
	case class == "job" && verb == "new":
		r.Kind = subjects.Publish
		if msgpack.Is(p.salt.minions, trimmedValue) {
			r.Data = msgpack.Set(data, "minions", nil)
		}
	case class == "job" && verb == "ret" && id != NoCacheJID:
		r.Kind, r.Minion = subjects.Return, cmp.Or(p.Resource, minion)
		if id == "req" && stamped {
			// Each such return is a job of its own. With a stamp, it can be the
			// same job when it is imported again.
			r.JID = FormatJID(r.Occurred) + "_" + minion
		}
	case onMaster && verb == "new":
		r.Kind = subjects.Publish
		r.Data = msgpack.Set(msgpack.Set(data, "fun_args", nil), "arg", p.salt.funArgs)
		r.Data = msgpack.Set(msgpack.Set(r.Data, "tgt", msgpack.FromText(runner)), "minions", msgpack.List(msgpack.FromText(runner)))
	case onMaster && verb == "ret":
		if fun := p.Function(); fun != "" && !OnMaster(fun) { // salt-run names a function thus if it refuses the call
			p = Decode("", msgpack.Set(data, "fun", msgpack.FromText("runner."+fun)))
		}
		r.Kind, r.Minion, r.Data = subjects.Return, runner, wrap(p, runner)
	}
	return r, r.Kind != ""
}

// wrap makes a runner's result the envelope of a return.
func wrap(p *Payload, master string) msgpack.Value {
	envelope, _ := p.WithoutCredentials() // the log looks only at the outside
	data := msgpack.Only(envelope, "fun", "jid", "user", "_stamp")
	data = msgpack.Set(msgpack.Set(data, "id", msgpack.FromText(master)), "tgt", msgpack.FromText(master))
	return msgpack.Set(data, ValueKey, envelope)
}

// splitTag takes salt/<class>/<jid>/<verb>[/<minion>] apart. A JID that the
// caller chose may hold slashes, so the JID that the data claims says where it ends.
func splitTag(tag, claimed string) (class, id, verb, minion string) {
	rest, ok := strings.CutPrefix(tag, "salt/")
	if !ok {
		return "", "", "", ""
	}
	class, rest, _ = strings.Cut(rest, "/")
	if after, ok := strings.CutPrefix(rest, claimed+"/"); ok && claimed != "" {
		id, rest = claimed, after
	} else {
		id, rest, _ = strings.Cut(rest, "/")
	}
	verb, minion, _ = strings.Cut(rest, "/")
	return class, id, verb, minion
}
