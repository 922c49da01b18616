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
	class, id, verb, minion := splitTag(tag, data)
	r := BusEvent{JID: id, Data: data}
	var stamped bool
	r.Occurred, stamped = Stamp(data)
	if !stamped {
		r.Occurred, _ = ParseJID(id) // if that fails too, it occurs now
	}

	onMaster, runner := class == "run" || class == "wheel", cmp.Or(master, "master")
	switch {
	case msgpack.Is(data.Get("cmd"), "_minion_event"):
		// A minion chose this tag, and speaks for no job.
	case class == "job" && verb == "new":
		r.Kind = subjects.Publish
		if msgpack.Is(data.Get("minions"), TrimmedValue) {
			r.Data = msgpack.Set(data, "minions", nil)
		}
	case class == "job" && verb == "ret" && id != "nocache":
		r.Kind, r.Minion = subjects.Return, minion
		if id == "req" && stamped {
			// Each such return is a job of its own. With a stamp, it can be the
			// same job when it is imported again.
			r.JID = FormatJID(r.Occurred) + "_" + minion
		}
	case onMaster && verb == "new":
		r.Kind = subjects.Publish
		r.Data = msgpack.Set(msgpack.Set(data, "fun_args", nil), "arg", data.Get("fun_args"))
		r.Data = msgpack.Set(msgpack.Set(r.Data, "tgt", msgpack.FromText(runner)), "minions", msgpack.List(msgpack.FromText(runner)))
	case onMaster && verb == "ret":
		r.Kind, r.Minion, r.Data = subjects.Return, runner, wrap(data, runner)
	}
	return r, r.Kind != ""
}

// wrap makes a runner's result the envelope of a return.
func wrap(envelope msgpack.Value, master string) msgpack.Value {
	envelope, _ = StripCredentials(envelope) // the log looks only at the outside
	data := msgpack.Only(envelope, "fun", "jid", "user", "_stamp")
	data = msgpack.Set(msgpack.Set(data, "id", msgpack.FromText(master)), "tgt", msgpack.FromText(master))
	return msgpack.Set(data, "return", envelope)
}

// splitTag takes salt/<class>/<jid>/<verb>[/<minion>] apart. A JID that the
// caller chose may hold slashes, so the data says where it ends.
func splitTag(tag string, data msgpack.Value) (class, id, verb, minion string) {
	rest, ok := strings.CutPrefix(tag, "salt/")
	if !ok {
		return "", "", "", ""
	}
	class, rest, _ = strings.Cut(rest, "/")
	id = msgpack.Text(data.Get("jid"))
	if after, ok := strings.CutPrefix(rest, id+"/"); ok && id != "" {
		rest = after
	} else {
		id, rest, _ = strings.Cut(rest, "/")
	}
	verb, minion, _ = strings.Cut(rest, "/")
	return class, id, verb, minion
}
