package saltevents

import (
	"cmp"
	"strings"

	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/subjects"
)

// Record returns the record of a job event, in the shape that Salt gives its
// job cache. It reports false for the other events of the bus. No event names
// the master whose bus it was on, so the caller does, if it knows.
func (e Event) Record(master string) (ledger.Record, bool) {
	if e.replayed {
		return replayedRecord(e.Data)
	}
	class, id, verb, minion := e.splitTag()
	r := ledger.Record{JID: id, Master: master, Data: e.Data}
	var stamped bool
	if r.Occurred, stamped = payload.Stamp(e.Data); !stamped {
		r.Occurred, _ = jid.Parse(id) // if that fails too, it occurs now
	}

	onMaster, runner := class == "run" || class == "wheel", cmp.Or(master, "master")
	switch {
	case pack.Is(e.Data.Get("cmd"), "_minion_event"):
		// A minion chose this tag, and speaks for no job.
	case class == "job" && verb == "new":
		if r.Kind = subjects.Publish; pack.Is(e.Data.Get("minions"), payload.TrimmedValue) {
			r.Data = pack.Set(e.Data, "minions", nil)
		}
	case class == "job" && verb == "ret" && id != "nocache":
		r.Kind, r.Minion = subjects.Return, minion
		if id == "req" && stamped {
			// Each such return is a job of its own. With a stamp, it can be the
			// same job when it is imported again.
			r.JID = jid.Format(r.Occurred) + "_" + minion
		}
	case onMaster && verb == "new":
		r.Kind = subjects.Publish
		r.Data = pack.Set(pack.Set(e.Data, "fun_args", nil), "arg", e.Data.Get("fun_args"))
		r.Data = pack.Set(pack.Set(r.Data, "tgt", pack.FromText(runner)), "minions", pack.List(pack.FromText(runner)))
	case onMaster && verb == "ret":
		r.Kind, r.Minion, r.Data = subjects.Return, runner, wrap(e.Data, runner)
	}
	return r, r.Kind != ""
}

// wrap makes a runner's result the envelope of a return.
func wrap(envelope ledger.Value, master string) ledger.Value {
	envelope, _ = payload.StripCredentials(envelope) // the log looks only at the outside
	data := pack.Only(envelope, "fun", "jid", "user", "_stamp")
	data = pack.Set(pack.Set(data, "id", pack.FromText(master)), "tgt", pack.FromText(master))
	return pack.Set(data, "return", envelope)
}

// splitTag takes salt/<class>/<jid>/<verb>[/<minion>] apart. A JID that the
// caller chose may hold slashes, so the data says where it ends.
func (e Event) splitTag() (class, id, verb, minion string) {
	rest, ok := strings.CutPrefix(e.Tag, "salt/")
	if !ok {
		return "", "", "", ""
	}
	class, rest, _ = strings.Cut(rest, "/")
	id = pack.Text(e.Data.Get("jid"))
	if after, ok := strings.CutPrefix(rest, id+"/"); ok && id != "" {
		rest = after
	} else {
		id, rest, _ = strings.Cut(rest, "/")
	}
	verb, minion, _ = strings.Cut(rest, "/")
	return class, id, verb, minion
}
