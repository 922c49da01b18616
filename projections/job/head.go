package job

import (
	"slices"
	"strings"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/subjects"
)

// head is what a job is. It changes rarely, and its target can be long, so it
// is kept apart from the tally.
type head struct {
	Seq         uint64 // of the event that it was taken from
	Time        time.Time
	Fun         ledger.Value
	Target      ledger.Value
	Metadata    ledger.Value
	TargetType  string
	Brief       string
	User        string
	Schedule    string
	Call        result.Digest
	Masters     []string
	Published   bool
	Announced   bool
	SelfStarted bool
	Conflict    bool
	// Probes is the job that a probe asks about, and Timeout how long it waits.
	Probes  string
	Timeout time.Duration
}

// argsOf returns the arguments in a publish, or those that a return echoes.
func argsOf(e ledger.Event) ledger.Value {
	if e.Kind == subjects.Publish {
		return e.Data.Get("arg")
	}
	if envelope := result.Envelope(e.Data); envelope != nil {
		return msgpack.Get(envelope, "fun_args")
	}
	return e.Data.Get("fun_args")
}

func headOf(e ledger.Event) head {
	h := head{
		Seq: e.Seq, Time: startOf(e),
		Fun: result.Fun(e.Data), Brief: commandLine(argsOf(e)), Metadata: result.Metadata(e.Data),
		User: msgpack.Text(e.Data.Get("user")), Schedule: msgpack.Text(e.Data.Get("schedule")),
		Target: e.Data.Get("tgt"), TargetType: msgpack.Text(e.Data.Get("tgt_type")),
	}
	h.Published = e.Kind == subjects.Publish
	if h.Published {
		h.Call, h.Announced = result.CallDigest(e.Data), result.Announced(e.Data)
	} else {
		h.SelfStarted = result.SelfStarted(e.Data)
	}
	if h.SelfStarted && h.Target == nil {
		h.Target = msgpack.FromText(e.Minion)
	}
	if msgpack.Text(h.Fun) == result.Probe {
		h.Probes = msgpack.Text(msgpack.At(argsOf(e), 0))
		if seconds := msgpack.Number(e.Data.Get("timeout")); seconds > 0 && seconds < 1e6 {
			h.Timeout = time.Duration(seconds * float64(time.Second))
		}
	}
	return h
}

// editHead replaces the job's head by what edit makes of it.
func (s *step) editHead(edit func(head) head) {
	var old head
	if s.t.Get(heads+s.JID, &old) {
		s.oldHead = &old
	}
	h := edit(old)
	s.head, s.after.Known, s.after.Time = &h, true, h.Time
	s.after.Lookup = result.IsLookup(msgpack.Text(h.Fun))
	s.t.Put(heads+s.JID, &h)
}

// publish takes the first publish as the head, in place of any return, and the
// load in place of its announcement.
func (s *step) publish() {
	s.editHead(func(h head) head {
		switch {
		case !h.Published:
			h = h.replacedBy(headOf(s.Event))
		case h.Call != result.CallDigest(s.Data):
			h.Conflict = true
		case h.Announced && !result.Announced(s.Data) && h.User == msgpack.Text(s.Data.Get("user")):
			load := headOf(s.Event)
			if msgpack.KindOf(h.Target) == msgpack.Array {
				load.Target = widen(h.Target, load.Target)
			}
			h = h.replacedBy(load)
		default:
			h.Target = widen(h.Target, s.Data.Get("tgt"))
		}
		return h.through(s.Master)
	})
}

// replacedBy returns next, with what only h knew.
func (h head) replacedBy(next head) head {
	if next.Metadata == nil {
		next.Metadata = h.Metadata
	}
	if h.Published {
		next.Masters, next.Conflict = h.Masters, h.Conflict
	}
	return next
}

// unknown returns the names in a list target that are none of the job's minions.
// First is the event that the head was taken from.
func (h head) unknown(first ledger.Event, known func(minion string) bool) []string {
	if h.TargetType != "list" || result.Unanswerable(first.JID, first.Data) {
		return nil
	}
	names := strings.Split(msgpack.Text(h.Target), ",")
	for name := range msgpack.Items(h.Target) {
		names = append(names, msgpack.Text(name))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || known(name) })
}

// maxMasters bounds the masters that are listed for one job.
const maxMasters = 100

func (h head) through(master string) head {
	if at, known := slices.BinarySearch(h.Masters, master); !known && master != "" && len(h.Masters) < maxMasters {
		h.Masters = slices.Insert(slices.Clone(h.Masters), at, master)
	}
	return h
}

// adopt lets a return stand in for a publish that has not come. It also takes
// the metadata that a return echoes: a publish seen on Salt's bus has none.
func (s *step) adopt() {
	if !s.before.Known {
		s.editHead(func(head) head { return headOf(s.Event).through(s.Master) })
		return
	}
	var h head
	if metadata := result.Metadata(s.Data); metadata != nil && s.t.Get(heads+s.JID, &h) && h.Metadata == nil {
		s.editHead(func(h head) head {
			h.Metadata = metadata
			return h
		})
	}
}

// widen joins the target lists of a batch's slices.
func widen(target, more ledger.Value) ledger.Value {
	if msgpack.KindOf(target) != msgpack.Array {
		return target
	}
	var all [][]byte
	seen := map[string]bool{}
	for _, list := range []ledger.Value{target, more} {
		for id := range msgpack.Items(list) {
			if !seen[msgpack.Text(id)] {
				seen[msgpack.Text(id)], all = true, append(all, id)
			}
		}
	}
	return msgpack.List(all...)
}

// summaryOf returns a job's summary, which has only the JID if it is unknown.
func summaryOf(t table, jid string) (Summary, head, bool) {
	var h head
	if !t.Get(heads+jid, &h) {
		return Summary{JID: jid}, h, false
	}
	var n jobRow
	t.Get(jobRows+jid, &n)
	return Summary{
		JID: jid, Fun: h.Fun, Target: h.Target, TargetType: h.TargetType, Brief: h.Brief, User: h.User,
		Schedule: h.Schedule, Metadata: h.Metadata, Time: h.Time.UTC(), Masters: h.Masters,
		Published: h.Published, SelfStarted: h.SelfStarted, Conflict: h.Conflict, Counts: n.Counts.public(), Status: n.Counts.status(),
	}, h, true
}
