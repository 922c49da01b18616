package ansible

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/subjects"
)

// A run is one playbook or ad-hoc command, as far as its lines have been read.
type run struct {
	start
	checkout *checkout
	jid      string
	// began is zero until the first line, and latest is the time of the last.
	began, latest    time.Time
	published, ended bool

	hosts    map[string]*host
	handlers [][]string
	// These say where it is. Last is true in the last play.
	play, task            string
	last                  bool
	done, changed, failed int

	// unsent has the records that are complete, in order.
	unsent []draft
}

// A host is in a run from the start of its first play until its return.
type host struct {
	turn turn
	// results has a key and a state result for each of its tasks.
	results [][]byte
	// at is the time of the last of those.
	at          time.Time
	failed      bool
	unreachable string
	// passedOver is true if an earlier play has ended before its turn.
	passedOver bool
}

// A turn is where a host is in the current play.
type turn int

const (
	notInPlay turn = iota
	waiting
	playing
	returned
)

// A draft is a record that lacks the fields which all of its job's have.
type draft struct {
	kind   subjects.Kind
	host   string
	at     time.Time
	fields map[string]any
	facts  result.AnsibleFacts
}

func newRun() *run { return &run{hosts: map[string]*host{}} }

func (r *run) add(l line) {
	if l.Time > 0 {
		r.latest = l.time()
	}
	switch {
	case l.JID != "":
		r.jid = l.JID
	case l.Checkout != nil:
		r.checkout = l.Checkout
	case r.ended:
	case l.Start != nil:
		r.start, r.began = *l.Start, l.time()
	case l.Batch != nil:
		r.beginBatch(*l.Batch)
	case l.Task != "":
		r.task = l.Task
	case l.Result != nil:
		r.addResult(*l.Result)
	case l.Unreachable != nil:
		h := r.host(l.Unreachable.Host)
		h.unreachable = cmp.Or(h.unreachable, result.Unreachable+l.Unreachable.Reason)
	case l.End != nil:
		r.finish(*l.End)
	}
}

func (r *run) host(name string) *host {
	if r.hosts[name] == nil {
		r.hosts[name] = &host{}
	}
	return r.hosts[name]
}

func (r *run) beginBatch(b batch) {
	if len(b.Hosts) == 0 {
		r.last = b.Last
		return
	}
	// Only in the last play is a host known to be done when its batch is.
	r.each(func(name string, h *host) {
		if h.turn == playing && r.last {
			r.sendBack(name, h, slices.Contains(b.Stopped, name), "")
		} else if h.turn == playing || h.turn == waiting && b.All != nil {
			h.passedOver = h.passedOver || h.turn == waiting
			h.turn = notInPlay
		}
	})
	r.play, r.task, r.last = b.Play, "", b.Last
	r.handlers = append(r.handlers, b.Handlers...)
	joined := slices.DeleteFunc(slices.Concat(b.All, b.Hosts), func(name string) bool { return r.hosts[name] != nil })
	slices.Sort(joined)
	r.expect(slices.Compact(joined), b.Pattern)
	for _, name := range b.All {
		r.host(name).turn = waiting
	}
	for _, name := range b.Hosts {
		r.host(name).turn = playing
	}
}

// each visits the hosts in one order, whoever reads the journal.
func (r *run) each(visit func(string, *host)) {
	for _, name := range slices.Sorted(maps.Keys(r.hosts)) {
		visit(name, r.hosts[name])
	}
}

func (r *run) expect(hosts []string, pattern string) {
	if !r.published {
		kind := "pattern"
		if r.Limit != "" {
			kind, pattern = "limit", r.Limit
		}
		r.published = true
		r.unsent = append(r.unsent, draft{kind: subjects.Publish, at: r.began, fields: map[string]any{
			"tgt": pattern, "tgt_type": kind, "minions": hosts, "metadata": map[string]string{"controller": r.Controller},
		}})
	} else if len(hosts) > 0 {
		r.unsent = append(r.unsent, draft{kind: subjects.Expect, at: r.latest, fields: map[string]any{"minions": hosts}})
	}
}

func (r *run) addResult(res taskResult) {
	h := r.host(res.Host)
	if n := len(h.results); n > 0 && msgpack.Is(h.results[n-2], res.Key) { // a task that ends twice counts by its last word
		h.results = h.results[:n-2]
	}
	h.results, h.at = append(h.results, msgpack.FromText(res.Key), res.State), r.latest
	r.done++
	if msgpack.IsFalse(res.State.Get("result")) {
		h.failed = true
		r.failed++
	} else if msgpack.Len(res.State.Get("changes")) > 0 {
		r.changed++
	}
}

func (r *run) finish(e end) {
	r.ended = true
	if r.began.IsZero() {
		return
	}
	r.expect(nil, "")
	cut := "the run was cut short"
	if r.task != "" {
		cut += fmt.Sprintf(" at the task %q", r.task)
	}
	r.each(func(name string, h *host) {
		switch {
		case h.turn == returned:
		case e.Cut && (h.turn != notInPlay || !r.last): // a later play might have had it
			r.sendBack(name, h, true, cut)
		default:
			r.sendBack(name, h, e.Cut || !r.last || h.turn == waiting || slices.Contains(e.Stopped, name), "")
		}
	})
}

// sendBack ends a host's part. It is partial if the host was not given all of the playbook, and
// has an excuse if it was kept from ending what it was given.
func (r *run) sendBack(name string, h *host, partial bool, excuse string) {
	d := draft{kind: subjects.Return, host: name, at: cmp.Or(h.at, r.latest), fields: map[string]any{}}
	d.facts.Handlers = r.handlers
	// A failure of its own shows how far it came.
	d.facts.Partial = r.Partial || h.passedOver || partial && !h.failed
	if (partial || h.passedOver) && h.results == nil {
		excuse = cmp.Or(excuse, "the run ended before its turn")
	}
	retcode := 0
	switch {
	case h.failed:
		retcode = 2
	case h.unreachable != "":
		retcode, d.facts.Unfinished = 4, h.unreachable
	case excuse != "":
		d.facts.Unfinished, d.fields["excused"] = excuse, true
	}
	if d.facts.Unfinished != "" && h.results == nil { // a return would show the host as seen
		d.fields["minions"], d.fields["reason"] = []string{name}, d.facts.Unfinished
		d = draft{kind: subjects.Missing, at: r.latest, fields: d.fields}
	} else {
		d.fields["id"], d.fields["retcode"], d.fields[result.ValueKey] = name, retcode, msgpack.Value(msgpack.MapOf(h.results...))
	}
	r.unsent, *h = append(r.unsent, d), host{turn: returned}
}

// progress returns the record that shows the run alive, and how far it has come.
func (r *run) progress(now time.Time) draft {
	text := fmt.Sprintf("after %s: %d task results, %d changed, %d failed; at the task %q", now.Sub(r.began).Round(time.Second), r.done, r.changed, r.failed, r.task)
	if r.play != "" {
		text += fmt.Sprintf(" of the play %q", r.play)
	}
	return draft{kind: subjects.Expect, at: now, facts: result.AnsibleFacts{Progress: text}}
}

// record completes a draft, once the run has its JID and its checkout. Each record has the
// arguments, so that what is masked in those is masked in all of it.
func (r *run) record(d draft) api.Record {
	d.facts.Playbook = r.checkout.Playbook
	fields := map[string]any{"jid": r.jid, "fun": result.PlaybookFunction, "user": r.User, result.AnsibleKey: &d.facts}
	maps.Copy(fields, d.fields)
	if r.Playbook == "" {
		fields["fun"] = result.AdHocFunction
	}
	if d.kind == subjects.Publish {
		fields["arg"] = r.Args
	} else {
		fields["fun_args"] = r.Args
	}
	if d.kind == subjects.Return && r.checkout.Revision != (result.Tree{}) {
		d.facts.Inventory, fields[result.RevisionKey] = r.checkout.Inventory, result.Revision{States: r.checkout.Revision}
	}
	data, _ := msgpack.Marshal(fields) // always encodes
	return api.Record{Kind: d.kind, JID: r.jid, Minion: d.host, Occurred: api.TimeOf(d.at), Origin: "ansible:" + r.Controller, Data: data}
}
