package states

import (
	"crypto/sha256"
	"iter"
	"slices"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/projections"
)

// Reports and their skeletons are stored once, under the digest of their content,
// and for as long as anything refers to them.

// reportRow is a report, with the digest of its skeleton in place of that.
type reportRow result.Report

func (r *reportRow) Fields(c *rowcodec.Coder) {
	rowcodec.Text(c, &r.Skeleton)
	rowcodec.Flags(c, &r.Complete, &r.Quiet, &r.Test)
	rowcodec.Int(c, &r.Stop)
	rowcodec.Text(c, &r.Env)
	rowcodec.List(c, &r.Idle, rowcodec.Text)
	rowcodec.List(c, &r.Skipped, rowcodec.Text)
	rowcodec.List(c, &r.Sources, rowcodec.Text)
	rowcodec.Text(c, &r.Call)
	rowcodec.List(c, &r.Failures, findingFields)
	rowcodec.List(c, &r.Drifted, findingFields)
}

func findingFields(c *rowcodec.Coder, f *result.Finding) {
	for _, text := range []*string{&f.State, &f.Function, &f.Name, &f.Source, &f.Message, &f.Mark, &f.Alias, &f.Call, &f.Env} {
		rowcodec.Text(c, text)
	}
	rowcodec.Flags(c, &f.Blocked)
	rowcodec.Int(c, &f.Place)
}

type skeletonRow string

func (s *skeletonRow) Fields(c *rowcodec.Coder) { rowcodec.Text(c, s) }

type useCount int

func (n *useCount) Fields(c *rowcodec.Coder) { rowcodec.Int(c, n) }

func digestOf(blob rowcodec.Record) string {
	sum := sha256.Sum256(rowcodec.Append(nil, blob))
	return string(sum[:16])
}

// hold adds a use of a blob, and reports whether it is the first.
func hold(rows *projections.Rows, digest string, blob rowcodec.Record) bool {
	var uses useCount
	if !rows.Get(blobUses+digest, &uses) {
		rows.Put(blobs+digest, blob)
	}
	rows.Put(blobUses+digest, new(uses+1))
	return uses == 0
}

// release takes a use away, and reports whether it was the last. The blob is then read and deleted.
func release(rows *projections.Rows, digest string, into rowcodec.Record) bool {
	var uses useCount
	rows.Get(blobUses+digest, &uses)
	if uses > 1 {
		rows.Put(blobUses+digest, new(uses-1))
		return false
	}
	rows.Get(blobs+digest, into)
	rows.Delete(blobUses + digest)
	rows.Delete(blobs + digest)
	return true
}

func holdReport(rows *projections.Rows, r result.Report) string {
	skeleton, row := skeletonRow(r.Skeleton), reportRow(r)
	row.Skeleton = digestOf(&skeleton)
	digest := digestOf(&row)
	if hold(rows, digest, &row) {
		hold(rows, row.Skeleton, &skeleton)
	}
	return digest
}

func releaseReport(rows *projections.Rows, digest string) {
	var row reportRow
	if release(rows, digest, &row) {
		release(rows, row.Skeleton, new(skeletonRow))
	}
}

// A reader reads runs, and remembers their reports: a long history has few.
type reader struct {
	rows    *projections.Rows
	reports map[string]*result.Report
}

const maxRemembered = 256

func newReader(rows *projections.Rows) *reader { return &reader{rows, map[string]*result.Report{}} }

func (r *reader) report(digest string) *result.Report {
	if known := r.reports[digest]; known != nil {
		return known
	}
	var row reportRow
	var skeleton skeletonRow
	r.rows.Get(blobs+digest, &row)
	r.rows.Get(blobs+row.Skeleton, &skeleton)
	row.Skeleton = string(skeleton)
	if len(r.reports) == maxRemembered {
		clear(r.reports)
	}
	r.reports[digest] = (*result.Report)(&row)
	return r.reports[digest]
}

func (r *reader) run(minion, at string) (run runRow) {
	r.rows.Get(runsOf(minion)+at, &run)
	return run
}

// An entry is one report in a minion's history.
type entry struct {
	at, service, digest string
	report              *result.Report
}

// history yields a minion's reports from below a position, newest first.
func (r *reader) history(minion, below string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for at := range r.rows.Descend(runsOf(minion), below) {
			run := r.run(minion, at)
			for _, digest := range slices.Backward(run.Reports) {
				if !yield(entry{at, run.Service, digest, r.report(digest)}) {
					return
				}
			}
		}
	}
}
