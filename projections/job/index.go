package job

import (
	"maps"
	"slices"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// A term is something that jobs are found by. Under each, the index lists the
// positions of its jobs.
type term struct{ field, value string }

// The fields of terms.
const (
	byFun      = "f"
	byTarget   = "t"
	byUser     = "u"
	byMetadata = "d"
	byMinion   = "m"
	byVerdict  = "v" // of one minion
	byStatus   = "s"
	byClass    = "c"
	byTool     = "o" // unless that is Salt
)

var (
	anyJob  = term{byClass, "any"}
	workJob = term{byClass, "work"} // not a look-up
)

// maxTerm is the longest value that is indexed.
const maxTerm = 4096

func (t term) prefix() string { return terms + t.field + rowkey.Part(t.value) }

// position sorts jobs by their time.
func position(at time.Time, jid string) string { return rowkey.Time(at) + jid }

func (h *head) terms() map[term]bool {
	if h == nil {
		return nil
	}
	all := map[term]bool{anyJob: true, {byUser, h.User}: true, {byTool, string(h.Tool)}: true}
	if !h.lookup() {
		all[workJob] = true
	}
	for field, value := range map[string]ledger.Value{byFun: h.Fun, byTarget: h.Target} {
		all[term{field, msgpack.Text(value)}] = true
		for item := range msgpack.Items(value) {
			all[term{field, msgpack.Text(item)}] = true
		}
	}
	for _, pair := range flatten("", h.Metadata, 4) {
		all[term{byMetadata, pair}] = true
	}
	maps.DeleteFunc(all, func(t term, _ bool) bool { return t.value == "" || len(t.value) > maxTerm })
	return all
}

// flatten returns key=value for each leaf of a map, with dots between the keys
// of nested maps, and once for each item of a list.
func flatten(path string, v ledger.Value, depth int) (leaves []string) {
	switch kind := msgpack.KindOf(v); {
	case kind == msgpack.Map && depth > 0:
		for key, value := range msgpack.Pairs(v) {
			leaves = append(leaves, flatten(path+"."+plainText(key), value, depth-1)...)
		}
	case kind == msgpack.Array && depth > 0:
		for item := range msgpack.Items(v) {
			leaves = append(leaves, flatten(path, item, 0)...)
		}
	case path != "":
		leaves = []string{path[1:] + "=" + plainText(v)}
	}
	return leaves
}

// terms returns those of a job's status.
func (n *counts) terms() []term {
	all := []term{{byStatus, string(n.status())}}
	for _, v := range []Verdict{Changed, Drifted} {
		if n.of(v) > 0 {
			all = append(all, term{byStatus, string(v)})
		}
	}
	if n.allOK() {
		all = append(all, term{byStatus, string(allOK)})
	}
	return all
}

// terms returns those of a minion's part. The commonest verdicts have none of their own.
func (p presence) terms(minion string) []term {
	switch p.Verdict {
	case "":
		return nil
	case Pending, OK:
		return []term{{byMinion, minion}}
	}
	return []term{{byMinion, minion}, verdictTerm(p.Verdict, minion)}
}

func verdictTerm(v Verdict, minion string) term { return term{byVerdict, string(v[:1]) + minion} }

// index keeps a job under its terms. A job is listed once it has a head, and
// moves when its publish follows its first return.
func index(rows *projections.Rows, s *step) {
	if !s.after.Known {
		return
	}
	from, to := position(s.before.Time, s.JID), position(s.after.Time, s.JID)
	moved := !s.before.Known || from != to
	replace := func(was, is []term) {
		for _, t := range was {
			if s.before.Known && (moved || !slices.Contains(is, t)) {
				rows.Delete(t.prefix() + from)
			}
		}
		for _, t := range is {
			if moved || !slices.Contains(was, t) {
				rows.Put(t.prefix()+to, nil)
			}
		}
	}
	replace(s.before.Counts.terms(), s.after.Counts.terms())
	for _, m := range s.moves {
		replace(m.from.terms(m.minion), m.to.terms(m.minion))
	}
	if moved && !s.first {
		for minion, part := range partsOf(rows, s.JID, "") {
			replace(part.terms(minion), part.terms(minion))
		}
	}
	was, is := s.oldHead.terms(), s.head.terms()
	for t := range was {
		if moved || !is[t] {
			rows.Delete(t.prefix() + from)
		}
		if !is[t] {
			dropUnusedValue(rows, t)
		}
	}
	for t := range is {
		if moved || !was[t] {
			var row any
			if t == workJob {
				row = new(rowcodec.Seq(s.after.First))
			}
			rows.Put(t.prefix()+to, row)
			if t.globbed() {
				rows.Put(values+t.field+t.value, nil)
			}
		}
	}
}

// globbed reports whether the values of t's field are listed, for patterns to match.
func (t term) globbed() bool { return t.field == byFun || t.field == byTarget || t.field == byMetadata }

// dropUnusedValue forgets a value that no job has any more.
func dropUnusedValue(rows *projections.Rows, t term) {
	if t.globbed() && !hasRows(rows, t.prefix()) {
		rows.Delete(values + t.field + t.value)
	}
}
