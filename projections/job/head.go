package job

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/subjects"
)

// head is what a job is. It changes rarely, and its target can be long, so it
// is kept apart from the [jobRow].
type head struct {
	Seq         uint64 // of the event that it was taken from
	Time        time.Time
	Fun         ledger.Value
	Target      ledger.Value
	Metadata    ledger.Value
	TargetType  string
	CommandLine string
	User        string
	Schedule    string
	Call        result.Digest
	Masters     []string
	Published   bool
	Announced   bool
	SelfStarted bool
	Conflict    bool
	Batch       bool
	// SliceOf is the batch whose job has this one's returns too.
	SliceOf string
	// Probes is the job that a probe asks about, and Timeout how long it waits.
	Probes  string
	Timeout time.Duration
	// Tool is empty for Salt.
	Tool     result.Tool `json:",omitempty"`
	Progress string      `json:",omitempty"`
}

func headOf(e ledger.Event) head {
	p := e.Payload()
	h := head{
		Seq: e.Seq, Time: startOf(e), Fun: p.Fun, CommandLine: commandLine(p.Args), Metadata: p.Metadata,
		User: p.User, Schedule: p.Schedule, Target: p.Target, TargetType: p.TargetType,
		Published: e.Kind == subjects.Publish, Announced: p.Announced, SelfStarted: p.SelfStarted,
	}
	if p.Ansible != nil {
		h.Tool = result.Ansible
	}
	if p.IsSlice(e.JID) {
		h.SliceOf = p.Batch.Of
	}
	if h.Published {
		h.Call = p.CallDigest()
	}
	if h.SelfStarted && h.Target == nil {
		h.Target = msgpack.FromText(e.Minion)
	}
	if p.Function() == result.Probe {
		h.Probes = p.ProbeTarget()
		if p.Timeout > 0 && p.Timeout < 1e6 {
			h.Timeout = time.Duration(p.Timeout * float64(time.Second))
		}
	}
	return h
}

// lookup reports whether lists leave the job out by default.
func (h *head) lookup() bool { return result.IsLookup(msgpack.Text(h.Fun)) || h.SliceOf != "" }

// editHead replaces the job's head by what edit makes of it.
func (s *step) editHead(edit func(head) head) {
	var old head
	if s.t.Get(heads+s.JID, &old) {
		s.oldHead = &old
	}
	h := edit(old)
	s.head = &h
	s.after.describe(&h)
	s.t.Put(heads+s.JID, &h)
}

// publish takes the first publish as the head, in place of any return, and the
// load in place of its announcement.
func (s *step) publish() {
	s.editHead(func(h head) head {
		switch p := s.Payload(); {
		case !h.Published:
			h = h.replacedBy(headOf(s.Event))
		case h.Call != p.CallDigest():
			h.Conflict = true
		case h.Announced && !p.Announced && h.User == p.User:
			load := headOf(s.Event)
			if msgpack.KindOf(h.Target) == msgpack.Array {
				load.Target = joinTargets(h.Target, load.Target)
			}
			h = h.replacedBy(load)
		default:
			h.Target = joinTargets(h.Target, p.Target)
		}
		return h.withBatch(s.Payload().Batch).withMaster(s.Master)
	})
}

// replacedBy returns next, with what only h knew.
func (h head) replacedBy(next head) head {
	if next.Metadata == nil {
		next.Metadata = h.Metadata
	}
	next.SliceOf = cmp.Or(next.SliceOf, h.SliceOf)
	if h.Published {
		next.Masters, next.Conflict = h.Masters, h.Conflict
	}
	return next
}

// withBatch gives a batch the target that was typed, in place of its first slice.
func (h head) withBatch(b result.Batch) head {
	if b.Target != nil {
		h.Target, h.TargetType, h.Batch = b.Target, b.TargetType, true
	}
	return h
}

// maxMasters bounds the masters that are listed for one job.
const maxMasters = 100

func (h head) withMaster(master string) head {
	if at, known := slices.BinarySearch(h.Masters, master); !known && master != "" && len(h.Masters) < maxMasters {
		h.Masters = slices.Insert(slices.Clone(h.Masters), at, master)
	}
	return h
}

// standIn lets a return stand in for a publish that has not come. It also takes
// the metadata that a return echoes: a publish seen on Salt's bus has none.
func (s *step) standIn() {
	if !s.before.Known {
		s.editHead(func(head) head { return headOf(s.Event).withMaster(s.Master) })
		return
	}
	if metadata := s.Payload().Metadata; metadata != nil && rowAt[head](s.t, heads+s.JID).Metadata == nil {
		s.editHead(func(h head) head {
			h.Metadata = metadata
			return h
		})
	}
}

func (s *step) noteProgress() {
	if progress := s.Payload().Progress(); progress != "" && s.before.Known {
		s.editHead(func(h head) head {
			h.Progress = progress
			return h
		})
	}
}

// joinTargets joins the target lists of a batch's slices.
func joinTargets(target, more ledger.Value) ledger.Value {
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
	n := rowAt[jobRow](t, jobRows+jid)
	s := Summary{
		JID: jid, Fun: h.Fun, Target: h.Target, TargetType: h.TargetType, Brief: h.CommandLine, User: h.User,
		Schedule: h.Schedule, Metadata: h.Metadata, Time: h.Time.UTC(), Masters: h.Masters,
		Published: h.Published, SelfStarted: h.SelfStarted, Conflict: h.Conflict, Batch: h.Batch, Counts: n.Counts.public(), Status: n.Counts.status(),
		Source: cmp.Or(h.Tool, result.Salt),
	}
	if s.Status == StatusRunning {
		s.Progress = h.Progress
	}
	if rows := narrowed(t); rows != nil {
		s, seen := s.within(countsSeen(rows, jid))
		return s, h, seen
	}
	return s, h, true
}

// commandLine renders the start of a job's arguments as Salt's command line takes them.
func commandLine(args ledger.Value) string {
	var b strings.Builder
	add := func(prefix string, v ledger.Value) {
		if b.Len() <= result.MaxText {
			b.WriteString(" " + prefix + word(v))
		}
	}
	for arg := range msgpack.Items(args) {
		if !result.IsKeywords(arg) {
			add("", arg)
			continue
		}
		for key, value := range msgpack.Pairs(arg) {
			if name := word(key); name != result.KeywordsKey {
				add(name+"=", value)
			}
		}
	}
	return result.Truncate(strings.TrimPrefix(b.String(), " "))
}

func word(v ledger.Value) string { return result.Truncate(plainText(v)) }

// plainText returns text as it is, and any other value as JSON.
func plainText(v ledger.Value) string {
	if text := msgpack.Text(v); msgpack.IsText(v) && utf8.ValidString(text) {
		return text
	}
	return v.String()
}
