package topology

import (
	"crypto/sha256"
	"math"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// View is the topology view, for [projections.Open].
var View = projections.View{Name: "topology", Version: 1, Compatible: 1, Fold: fold, Past: newLens}

// The view's rows beside the model's tables.
const (
	revisions     = "#" // number → revisionRow
	revisionBySeq = "$" // sequence → number
	revisionByID  = "@" // id → number
)

// A Revision is the topology after one change. The first is number 1.
type Revision struct {
	Change
	Number uint64
	// Seq is the sequence of its event, and Time when that was recorded.
	Seq  uint64
	Time time.Time
	// Counts holds the number of its operations, by name.
	Counts map[string]int
	// Sample holds its first operations, with only the arguments that are strings.
	Sample []ledger.Value
	// Lost counts the earlier changes that the log has lost, since the topology
	// was last replaced whole. Unless it is 0, the topology may lack their effects.
	Lost uint64
}

// A Change says who changes the topology, and why.
type Change struct {
	// ID makes a change safe to repeat: it counts once for each. It may be empty.
	ID   string `json:"id"`
	User string `json:"user"`
	Note string `json:"note,omitempty"`
}

// proposal is the data of an event.
type proposal struct {
	Change
	// Base is the revision that it builds on.
	Base uint64       `json:"base"`
	Ops  ledger.Value `json:"ops"`
}

type revisionRow struct {
	Change
	Number, Seq, Lost uint64
	Time              time.Time
	Counts            msgpack.Sorted[string, int]
	Sample            []ledger.Value
	Digest            [sha256.Size]byte // of the operations
}

func (r revisionRow) public() Revision {
	return Revision{Change: r.Change, Number: r.Number, Seq: r.Seq, Time: r.Time.UTC(), Counts: r.Counts, Sample: r.Sample, Lost: r.Lost}
}

const sampleSize = 10

// fold has the last word on races and repeats. A change counts only if it builds
// on the latest revision, and the model takes all of its operations.
func fold(rows *projections.Rows, e ledger.Event) {
	var p proposal
	if e.Kind != subjects.Topology || e.Data.Decode(&p) != nil || p.ID == "" || p.Base >= math.MaxInt64 || msgpack.Len(p.Ops) == 0 {
		return
	}
	last := revisionAt(rows, math.MaxInt64)
	if p.Base < last.Number || rows.Get(revisionByID+p.ID, nil) {
		return
	}
	// Its writer saw revisions that are gone from the log. What still fits is kept.
	r := revisionRow{
		Change: p.Change, Number: p.Base + 1, Seq: e.Seq, Lost: last.Lost + p.Base - last.Number,
		Time: e.Recorded, Counts: map[string]int{}, Digest: sha256.Sum256(p.Ops),
	}
	t := last.topology(rows)
	for op := range msgpack.Items(p.Ops) {
		if _, err := t.do(op); err != nil {
			return
		}
		r.add(op)
	}
	if len(r.Counts) == 0 {
		return
	}
	t.save(r.Number)
	rows.Put(revisions+rowkey.Seq(r.Number), r)
	rows.Put(revisionBySeq+rowkey.Seq(r.Seq), r.Number)
	rows.Put(revisionByID+r.ID, r.Number)
}

func (r *revisionRow) add(op ledger.Value) {
	name := msgpack.Text(op.Get("op"))
	r.Counts[name]++
	if name == "parse" || name == "reset" {
		r.Lost = 0
	}
	if len(r.Sample) < sampleSize {
		r.Sample = append(r.Sample, msgpack.Set(op, "args", msgpack.Rewrite(op.Get("args"), func(_ string, value []byte) []byte {
			if msgpack.IsText(value) {
				return value
			}
			return nil
		})))
	}
}

// revisionAt returns the latest revision at a sequence, or the zero one.
func revisionAt(rows *projections.Rows, seq uint64) (r revisionRow) {
	for key := range rows.Descend(revisionBySeq, rowkey.Seq(min(seq, math.MaxInt64)+1)) {
		rows.Get(revisionBySeq+key, &r.Number)
		return revisionNumbered(rows, r.Number)
	}
	return r
}

func revisionNumbered(rows *projections.Rows, number uint64) (r revisionRow) {
	rows.Get(revisions+rowkey.Seq(number), &r)
	return r
}

// topology returns the state at r. What is done to it stays in memory until it is saved.
func (r revisionRow) topology(rows *projections.Rows) *Topology {
	return &Topology{cells: cells{stored: &versions{rows, r.Number}}}
}
