package job

import (
	"slices"
	"time"

	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/internal/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// View is the job view, for [projections.Open].
var View = projections.View{
	Name: "job", Version: 1,
	Fold: func(rows *projections.Rows, e ledger.Event) { fold(rows, e) },
}

// table is what the fold needs of its rows: the store's, or one job's in memory.
type table interface {
	Get(key string, into any) bool
	Put(key string, value any)
	Delete(key string)
}

// The tables of the view. None holds a result: those stay in the log.
const (
	heads     = "h" // jid → head
	tallies   = "c" // jid → Counts
	standings = "s" // jid, minion → standing
	byTime    = "t" // time, jid
	minions   = "m" // minion
	latests   = "l" // fun, minion → latest
)

// head is what a job is. It changes rarely, and its target can be long, so it
// is kept apart from the tally.
type head struct {
	Seq         uint64 // of the event that it was taken from
	Time        time.Time
	Fun         ledger.Value
	Target      ledger.Value
	TargetType  string
	Brief       string
	User        string
	Call        payload.Digest
	Published   bool
	SelfStarted bool
	Conflict    bool
}

type standing struct {
	Verdict  Verdict  `json:"v"`
	Reason   string   `json:"r,omitempty"`
	Expected bool     `json:"e,omitempty"`
	Returns  []answer `json:"a,omitempty"` // the first stands; the rest conflict with it
}

type answer struct {
	Seq    uint64 `json:"s"`
	Digest string `json:"d"`
}

type latest struct {
	Seq  uint64
	Time time.Time
}

func standingKey(jid, minion string) string { return standings + rowkey.Part(jid) + minion }

func fold(t table, e ledger.Event) {
	counts := Counts{}
	t.Get(tallies+e.JID, &counts)
	switch e.Kind {
	case subjects.Publish:
		publish(t, e)
		expect(t, e, counts)
	case subjects.Expect:
		expect(t, e, counts)
	case subjects.Return:
		if !t.Get(heads+e.JID, nil) {
			putHead(t, e.JID, headOf(e))
		}
		observe(t, e, counts)
	default:
		return
	}
	t.Put(tallies+e.JID, counts)
}

// argsOf returns the arguments in a publish, or those that a return echoes.
func argsOf(e ledger.Event) ledger.Value {
	if e.Kind == subjects.Publish {
		return e.Data.Get("arg")
	}
	if envelope := payload.Envelope(e.Data); envelope != nil {
		return pack.Get(envelope, "fun_args")
	}
	return e.Data.Get("fun_args")
}

func headOf(e ledger.Event) head {
	h := head{
		Seq: e.Seq, Time: e.Occurred,
		Fun: e.Data.Get("fun"), Brief: brief(argsOf(e)), User: pack.Text(e.Data.Get("user")),
		Target: e.Data.Get("tgt"), TargetType: pack.Text(e.Data.Get("tgt_type")),
	}
	if h.Published = e.Kind == subjects.Publish; h.Published {
		h.Call = payload.Call(e.Data)
	} else if h.SelfStarted = payload.SelfStarted(e.Data); h.SelfStarted && h.Target == nil {
		h.Target = pack.FromText(e.Minion)
	}
	return h
}

func putHead(t table, jid string, h head) {
	t.Put(heads+jid, h)
	t.Put(byTime+rowkey.Time(h.Time)+jid, nil)
}

func publish(t table, e ledger.Event) {
	var h head
	known := t.Get(heads+e.JID, &h)
	switch {
	case !h.Published:
		if known {
			t.Delete(byTime + rowkey.Time(h.Time) + e.JID)
		}
		h = headOf(e)
	case h.Call != payload.Call(e.Data):
		h.Conflict = true
	default:
		h.Target = widen(h.Target, e.Data.Get("tgt"))
	}
	putHead(t, e.JID, h)
}

// widen joins the target lists of a batch's slices.
func widen(target, more ledger.Value) ledger.Value {
	if pack.KindOf(target) != pack.Array {
		return target
	}
	var all [][]byte
	seen := map[string]bool{}
	for _, list := range []ledger.Value{target, more} {
		for id := range pack.Items(list) {
			if !seen[pack.Text(id)] {
				seen[pack.Text(id)], all = true, append(all, id)
			}
		}
	}
	return pack.List(all...)
}

func expect(t table, e ledger.Event, counts Counts) {
	for _, minion := range payload.Minions(e.Data) {
		var s standing
		if !t.Get(standingKey(e.JID, minion), &s) {
			s.settle(counts, Pending, "")
			t.Put(minions+minion, nil)
		}
		s.Expected = true
		t.Put(standingKey(e.JID, minion), s)
	}
}

// observe has the last word on repeats: the log's guard does not stop a client
// that publishes by itself.
func observe(t table, e ledger.Event, counts Counts) {
	var s standing
	if !t.Get(standingKey(e.JID, e.Minion), &s) {
		t.Put(minions+e.Minion, nil)
	}
	digest := payload.Result(e.Data)
	a := answer{Seq: e.Seq, Digest: string(digest[:16])}
	if slices.ContainsFunc(s.Returns, func(old answer) bool { return old.Digest == a.Digest }) {
		return
	}
	if s.Returns = append(s.Returns, a); len(s.Returns) == 1 {
		verdict, reason := judge(e.Data)
		s.settle(counts, verdict, reason)
		noteLatest(t, e)
	}
	t.Put(standingKey(e.JID, e.Minion), s)
}

// settle changes a verdict, and keeps the job's counts in step.
func (s *standing) settle(counts Counts, verdict Verdict, reason string) {
	if counts[s.Verdict]--; counts[s.Verdict] <= 0 {
		delete(counts, s.Verdict)
	}
	s.Verdict, s.Reason = verdict, reason
	counts[verdict]++
}

func noteLatest(t table, e ledger.Event) {
	fun := pack.Text(e.Data.Get("fun"))
	if fun == "" || len(fun) > subjects.MaxID {
		return
	}
	key := latests + rowkey.Part(fun) + e.Minion
	if old := (latest{}); !t.Get(key, &old) || !e.Occurred.Before(old.Time) {
		t.Put(key, latest{Seq: e.Seq, Time: e.Occurred})
	}
}

func summaryOf(t table, jid string) (Summary, head, bool) {
	var h head
	if !t.Get(heads+jid, &h) {
		return Summary{}, h, false
	}
	counts := Counts{}
	t.Get(tallies+jid, &counts)
	return Summary{
		JID: jid, Fun: h.Fun, Target: h.Target, TargetType: h.TargetType, Brief: h.Brief, User: h.User,
		Time: h.Time.UTC(), Published: h.Published, Conflict: h.Conflict, Counts: counts, Status: counts.Status(),
	}, h, true
}
