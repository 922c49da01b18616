package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"jobledger/internal/errs"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
	"jobledger/subjects"
)

// ErrChanged reports that the manifest in hand is no longer the archive's. The
// caller starts again from the new one.
var ErrChanged = errors.New("the archive has changed")

// A Source is where an archive is: in JetStream, or in a backup.
type Source interface {
	// Manifest returns the manifest as it is now.
	Manifest(context.Context) (*Manifest, error)
	// Fetch returns an object, or fails with [errs.ErrMissingOrAltered].
	Fetch(context.Context, streams.ObjectRef) ([]byte, error)
}

// A Reader reads an archive. What it caches is named by content, and so is never stale.
type Reader struct {
	Source
	segments *lru.Cache[string, *format.Segment]
	indexes  *lru.Cache[string, index]
	jobs     *lru.Cache[[2]string, segmentEntries]
}

// NewReader returns a reader with empty caches.
func NewReader(source Source) *Reader {
	r := &Reader{Source: source}
	// Only a size below one fails.
	r.segments, _ = lru.New[string, *format.Segment](4)
	r.indexes, _ = lru.New[string, index](512)
	r.jobs, _ = lru.New[[2]string, segmentEntries](64)
	return r
}

// CheckCurrent returns nil if m is still the manifest, and [ErrChanged] if it has been replaced.
func (r *Reader) CheckCurrent(ctx context.Context, m *Manifest) error {
	now, err := r.Manifest(ctx)
	if err == nil && now.revision != m.revision {
		return ErrChanged
	}
	return err
}

// Stored returns the bytes of a segment of m. Segments that are replaced are
// deleted at once, so one that is gone is damage only if m still stands.
func (r *Reader) Stored(ctx context.Context, m *Manifest, s Segment) ([]byte, error) {
	stored, err := r.Fetch(ctx, s.Object)
	if streams.ObjectMissing(err) {
		if err := r.CheckCurrent(ctx, m); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is %w", s, err)
	}
	return stored, nil
}

func decode(s Segment, stored []byte) (*format.Segment, error) {
	decoded, err := format.DecodeSegment(stored)
	if err == nil && (decoded.First != s.First || decoded.Last != s.Last) {
		err = fmt.Errorf("it holds events %d to %d", decoded.First, decoded.Last)
	}
	if errors.Is(err, format.ErrNewer) {
		return nil, fmt.Errorf("%s: %w", s, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s is %w: %w", s, errs.ErrMissingOrAltered, err)
	}
	return decoded, nil
}

// Load returns a segment of m.
func (r *Reader) Load(ctx context.Context, m *Manifest, s Segment) (*format.Segment, error) {
	if decoded, ok := r.segments.Get(s.Object.SHA256); ok && decoded.First == s.First && decoded.Last == s.Last {
		return decoded, nil
	}
	stored, err := r.Stored(ctx, m, s)
	if err != nil {
		return nil, err
	}
	decoded, err := decode(s, stored)
	if err == nil {
		r.segments.Add(s.Object.SHA256, decoded)
	}
	return decoded, err
}

// Check reads a segment past the caches, and holds the manifest against it: a
// wrong index would hide a job without touching its events.
func (r *Reader) Check(ctx context.Context, m *Manifest, s Segment) error {
	r.segments.Remove(s.Object.SHA256)
	decoded, err := r.Load(ctx, m, s)
	if err != nil {
		return err
	}
	want, _ := describe(decoded, nil)
	want = want.WithDangling(s.Dangling)
	if want.Earliest != s.Earliest || want.Latest != s.Latest || want.Named != s.Named || want.Lost != s.Lost ||
		!slices.Equal(want.Bodies, s.Bodies) || s.Index.SHA256 != "" && want.Index.SHA256 != s.Index.SHA256 {
		return fmt.Errorf("what the manifest says of %s is %w", s, errs.ErrMissingOrAltered)
	}
	return nil
}

// MayHold reports whether a segment has to be read for a job. It has if its
// index cannot be.
func (r *Reader) MayHold(ctx context.Context, s Segment, j Job) bool {
	if !s.spans(j) || s.Index.SHA256 == "" {
		return s.spans(j)
	}
	x, ok := r.indexes.Get(s.Index.SHA256)
	if !ok {
		var err error
		if x, err = r.Fetch(ctx, s.Index); err != nil {
			return true
		}
		r.indexes.Add(s.Index.SHA256, x)
	}
	return x.has(j.JID)
}

// A segmentEntries is what one segment has of one job. With it, the next record of a
// large job is placed without reading a segment.
type segmentEntries struct {
	first     map[string]uint64 // by subject
	removedBy uint64
}

// A JobEntries is what the archive has of one job.
type JobEntries struct {
	segments []segmentEntries
	// RemovedBy is the sequence of the event that removed the job, or 0.
	RemovedBy uint64
}

// Find returns the sequence of the first entry on a subject, or 0.
func (p JobEntries) Find(subject string) uint64 {
	for _, h := range p.segments {
		if seq := h.first[subject]; seq != 0 {
			return seq
		}
	}
	return 0
}

// JobEntries looks a job up. It passes over damaged segments, and returns the last
// such error with what the others hold.
func (r *Reader) JobEntries(ctx context.Context, m *Manifest, jid string) (p JobEntries, damage error) {
	for _, removal := range m.Pending {
		if slices.ContainsFunc(removal.JIDs, func(id []byte) bool { return string(id) == jid }) {
			return JobEntries{RemovedBy: removal.Seq}, nil
		}
	}
	j := JobOf(jid)
	for _, s := range m.Segments {
		if !r.MayHold(ctx, s, j) {
			continue
		}
		h, err := r.segmentEntries(ctx, m, s, jid)
		if errors.Is(err, errs.ErrMissingOrAltered) {
			damage = err
		} else if err != nil {
			return JobEntries{}, err
		}
		p.segments, p.RemovedBy = append(p.segments, h), max(p.RemovedBy, h.removedBy)
	}
	return p, damage
}

func (r *Reader) segmentEntries(ctx context.Context, m *Manifest, s Segment, jid string) (segmentEntries, error) {
	key := [2]string{s.Object.SHA256, jid}
	h, ok := r.jobs.Get(key)
	if ok {
		return h, nil
	}
	decoded, err := r.Load(ctx, m, s)
	if err != nil {
		return h, err
	}
	h.first = map[string]uint64{}
	for i := range OfJob(decoded, jid, 0) {
		if e := decoded.Head(i); e.Stub != nil {
			h.removedBy = e.Stub.By
		} else if h.first[e.Subject] == 0 {
			h.first[e.Subject] = e.Seq
		}
	}
	r.jobs.Add(key, h)
	return h, nil
}

// OfJob yields the indexes of a job's entries in a segment, from an index on.
// An empty JID stands for all entries.
func OfJob(s *format.Segment, jid string, from int) iter.Seq[int] {
	var prefix []byte
	if jid != "" {
		prefix = bytes.TrimSuffix([]byte(subjects.Job(jid)), []byte(">"))
	}
	return func(yield func(int) bool) {
		for i := from; i < s.Len(); i++ {
			if bytes.HasPrefix(s.Subject(i), prefix) && !yield(i) {
				return
			}
		}
	}
}
