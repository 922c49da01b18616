package job

import (
	"maps"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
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
	byStatus   = "s"
	byClass    = "c"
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
		return map[term]bool{}
	}
	all := map[term]bool{anyJob: true, {byUser, h.User}: true}
	if !result.IsLookup(msgpack.Text(h.Fun)) {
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

// index keeps a job under its terms. A job is listed once it has a head, and
// moves when its publish follows its first return.
func index(rows *projections.Rows, s *step) {
	if !s.after.Known {
		return
	}
	for _, m := range s.moves {
		if m.from == "" {
			rows.Put(term{byMinion, m.minion}.prefix()+position(s.after.Time, s.JID), nil)
		}
	}
	if s.head == nil && s.before.Counts.status() == s.after.Counts.status() {
		return
	}
	was, is := s.oldHead.terms(), s.head.terms()
	was[term{byStatus, string(s.before.Counts.status())}] = true
	is[term{byStatus, string(s.after.Counts.status())}] = true

	from, to := position(s.before.Time, s.JID), position(s.after.Time, s.JID)
	moved := !s.before.Known || from != to
	if moved && !s.first {
		for minion := range partsOf(rows, s.JID, "") {
			was[term{byMinion, minion}], is[term{byMinion, minion}] = true, true
		}
	}
	for t := range was {
		if s.before.Known && (moved || !is[t]) {
			rows.Delete(t.prefix() + from)
			if !is[t] {
				dropUnusedValue(rows, t)
			}
		}
	}
	for t := range is {
		if moved || !was[t] {
			rows.Put(t.prefix()+to, nil)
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
