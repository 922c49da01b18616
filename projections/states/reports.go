package states

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/projections"
)

// Reports, their skeletons, rosters and revisions are stored once, under the digest of their content,
// and for as long as anything refers to them.

// reportRow is a report, with the digest of its skeleton in place of that.
type reportRow result.Report

func (r *reportRow) Fields(c *rowcodec.Coder) {
	rowcodec.Text(c, &r.Skeleton)
	rowcodec.Flags(c, &r.Complete, &r.Quiet, &r.Test)
	rowcodec.Int(c, &r.Stop)
	rowcodec.Text(c, &r.Playbook)
	rowcodec.Text(c, &r.Env)
	rowcodec.Text(c, &r.Given)
	rowcodec.List(c, &r.Masked, rowcodec.Text)
	rowcodec.List(c, &r.Idle, rowcodec.Text)
	rowcodec.List(c, &r.Skipped, rowcodec.Text)
	rowcodec.List(c, &r.Sources, rowcodec.Text)
	rowcodec.Text(c, &r.Call)
	rowcodec.List(c, &r.Failures, findingFields)
	rowcodec.List(c, &r.Drifted, findingFields)
}

func findingFields(c *rowcodec.Coder, f *result.Finding) {
	for _, text := range []*string{&f.State, &f.Function, &f.Name, &f.Source, &f.Message, &f.Mark, &f.Alias, &f.Call, &f.Kin, &f.Env, &f.Playbook} {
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
	sum := sha256.Sum256(rowcodec.Append(make([]byte, 0, 512), blob))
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

// release takes a use away, and reports whether it was the last. The blob is then read, unless into is nil, and deleted.
func release(rows *projections.Rows, digest string, into any) bool {
	uses := rowAt[useCount](rows, blobUses+digest)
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
		release(rows, row.Skeleton, nil)
	}
}

// A roster lists the states of a run, in the order of their names. A state's place in it is its slot.
type roster []result.StateName

func (r *roster) Fields(c *rowcodec.Coder) {
	rowcodec.List(c, (*[]result.StateName)(r), func(c *rowcodec.Coder, n *result.StateName) {
		rowcodec.Text(c, &n.State)
		rowcodec.Text(c, &n.Function)
		rowcodec.Text(c, &n.Source)
	})
}

// rosterOf also returns the slot of each state that was not skipped.
func rosterOf(run result.Run) (names roster, slots []int) {
	// The first bytes of an id settle most comparisons.
	type place struct {
		lead  uint64
		index int
	}
	places := make([]place, 0, len(run))
	for i, s := range run {
		var lead [8]byte
		copy(lead[:], s.ID)
		if !s.Skipped {
			places = append(places, place{binary.BigEndian.Uint64(lead[:]), i})
		}
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.lead != b.lead {
			return cmp.Compare(a.lead, b.lead)
		}
		return run[a.index].StateName().Compare(run[b.index].StateName())
	})
	names, slots = make(roster, 0, len(places)), make([]int, len(run))
	for _, p := range places {
		if name := run[p.index].StateName(); len(names) == 0 || name != names[len(names)-1] {
			names = append(names, name)
		}
		slots[p.index] = len(names) - 1
	}
	return names, slots
}

func (r roster) slot(name result.StateName) (int, bool) {
	return slices.BinarySearchFunc(r, name, result.StateName.Compare)
}

type revisionRow result.Revision

func (r *revisionRow) Fields(c *rowcodec.Coder) {
	for _, tree := range []*result.Tree{&r.States, &r.Pillar} {
		rowcodec.Text(c, &tree.Commit)
		rowcodec.Flags(c, &tree.Dirty)
		rowcodec.Text(c, &tree.Fingerprint)
	}
}

// holdRevision returns no digest for a revision that is not known.
func holdRevision(rows *projections.Rows, r result.Revision) (digest string) {
	if row := revisionRow(r); r != (result.Revision{}) {
		digest = digestOf(&row)
		hold(rows, digest, &row)
	}
	return digest
}
