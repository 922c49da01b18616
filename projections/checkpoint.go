package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobledger/internal/storage/rows/rowkey"
)

const (
	// Tables have names, so the empty name is free for the store's own rows.
	storeRows = ""
	// layoutKey is where every release looks to see whether the store is its own.
	layoutKey = "checkpoint"
	// layout changes when the store's own rows do.
	layout = "4"
	// checkpointKey, with a table's name, holds its checkpoint.
	checkpointKey = "checkpoint/"
)

// A checkpoint says what a table is a fold of. It is committed with the table's rows.
type checkpoint struct {
	View    string
	Version int
	Status
	// Mark identifies the event at Position. JetStream reuses sequences after
	// it has lost the end of a stream, so the position alone proves nothing.
	Mark     [32]byte
	Calendar calendar
	// Began is the head of the log when its first event was folded.
	Began uint64
}

// A layoutRow has only Versions, except in format 1.
type layoutRow struct {
	Versions string
	Status
	Mark [32]byte
}

// checkLayout fails the rows if they are laid out in a way that cannot be used.
func checkLayout(own *Rows) {
	var row layoutRow
	found := own.Get(layoutKey, &row)
	switch views, format1 := strings.CutPrefix(row.Versions, "2 "); {
	case row.Versions == layout:
		return
	case format1:
		// It has one checkpoint, for views such as "load/4 job/7". Its tables bear only
		// the views' names, so they can do no more than stand in, and it has no calendar.
		at := checkpoint{Status: row.Status, Mark: row.Mark, Calendar: calendar{First: firstBelievable, Last: firstBelievable}}
		for view := range strings.FieldsSeq(views) {
			name, version, _ := strings.Cut(view, "/")
			at.View = name
			at.Version, _ = strconv.Atoi(version) // 0 is compatible with nothing
			own.Put(checkpointKey+name, at)
		}
	case found:
		own.fail(fmt.Errorf("their layout is %.40q", row.Versions))
	}
	own.Put(layoutKey, layoutRow{Versions: layout})
}

// A storedTable is a table as the database was found to have it.
type storedTable struct {
	table
	at checkpoint
}

// storedTables returns the tables, the furthest first, and among equals the newest.
func storedTables(own *Rows, views []View) (tables []storedTable) {
	for name := range own.Ascend(checkpointKey, "") {
		var t storedTable
		own.Get(checkpointKey+name, &t.at)
		t.name, t.version = name, t.at.Version
		if i := slices.IndexFunc(views, func(v View) bool { return v.Name == t.at.View }); i >= 0 {
			t.View = views[i]
		}
		tables = append(tables, t)
	}
	slices.SortFunc(tables, func(a, b storedTable) int {
		return cmp.Or(cmp.Compare(b.at.Position, a.at.Position), cmp.Compare(b.version, a.version), strings.Compare(b.name, a.name))
	})
	return tables
}

// resume makes a pass for each position that the tables have, and one from the start of the
// log for the views that have no table. It deletes the tables that are of no more use.
func (r *runner) resume(views []View, ahead []stretch) error {
	fresh := r.newPass(checkpoint{Calendar: calendar{Ahead: ahead}})
	checkLayout(fresh.own)
	served, kept := map[string]bool{}, map[string]bool{}
	// Only a table that has passed the newest stretch without objecting outlives its discovery.
	least := uint64(1)
	if len(ahead) > 0 {
		least = ahead[len(ahead)-1].Until
	}
	var last *pass
	for _, t := range storedTables(fresh.own, views) {
		if !t.usable() || t.at.Position < least || t.standsIn() && served[t.Name] {
			fresh.drop(t.table)
			continue
		}
		if last == nil || last.at.Position != t.at.Position {
			last = r.newPass(t.at)
			r.passes = append(r.passes, last)
		}
		last.add(t.table)
		served[t.Name], kept[t.name] = true, true
		if known := t.at.Calendar.Ahead; len(known) > len(fresh.at.Calendar.Ahead) {
			fresh.at.Calendar.Ahead = slices.Clone(known) // it need not be found again
		}
	}
	for _, v := range views {
		if !kept[v.tableName()] {
			fresh.add(table{View: v, name: v.tableName(), version: v.Version})
		}
	}
	if len(fresh.tables) > 0 || last == nil {
		r.passes = append(r.passes, fresh)
	}
	return fresh.save()
}

// drop deletes a table and its checkpoint, with the next commit.
func (p *pass) drop(t table) {
	prefix := rowkey.Part(t.name)
	p.own.fail(p.own.draft.batch().DeleteRange([]byte(prefix), []byte(rowkey.End(prefix)), nil))
	p.own.Delete(checkpointKey + t.name)
}

// anyCheckpoint returns the checkpoint of a snapshot in which all tables are equally far.
func anyCheckpoint(own *Rows) (at checkpoint) {
	for name := range own.Ascend(checkpointKey, "") {
		own.Get(checkpointKey+name, &at)
		break
	}
	return at
}
