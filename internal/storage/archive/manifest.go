// Package archive keeps the older part of the log as segments in the object
// store, under a manifest that is swapped by compare-and-swap.
//
// Objects are never overwritten. A writer stores new ones, reads them back, and
// commits a manifest that names them; whatever no manifest names is garbage.
package archive

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sort"

	"jobledger/internal/errs"
	"jobledger/internal/result"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

// Format is that of manifests, in the archive and in backups.
const Format = 1

// A Manifest lists the segments, which hold the sequences from 1 on without a
// gap. One that has been read is shared, and must not be changed.
type Manifest struct {
	Format   int       `json:"format"`
	Segments []Segment `json:"segments"`
	// Pending are the removals that are archived, and not yet carried out.
	Pending []Removal `json:"pending,omitempty"`
	// Restored is the last event that came from a backup.
	Restored uint64 `json:"restored,omitempty"`

	revision uint64
	self     streams.ObjectRef
}

// A Segment describes a stored segment.
type Segment struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// Lost counts the sequences that were gone when it was made.
	Lost   uint64            `json:"lost,omitempty"`
	Object streams.ObjectRef `json:"object"`
	// Fill is that of [format.Segment.Fill].
	Fill int `json:"fill,omitempty"`
	// Bodies are the sequences of the entries that point to a large body.
	Bodies []uint64 `json:"bodies,omitempty"`
	// Dangling are those of the entries that only claim to: a direct publisher can send any header.
	Dangling []uint64 `json:"hollow,omitempty"`

	// Index holds a hash of each JID. New jobs never need it: the JIDs that are
	// times lie between Earliest and Latest, and Named says if there are others.
	Index    streams.ObjectRef `json:"index,omitzero"`
	Earliest int64             `json:"earliest,omitempty"`
	Latest   int64             `json:"latest,omitempty"`
	Named    bool              `json:"named,omitempty"`
}

// WithDangling returns s with some of its Bodies as Dangling.
func (s Segment) WithDangling(seqs []uint64) Segment {
	bodies := s.Bodies
	s.Bodies, s.Dangling = nil, nil
	for _, seq := range bodies {
		if slices.Contains(seqs, seq) {
			s.Dangling = append(s.Dangling, seq)
		} else {
			s.Bodies = append(s.Bodies, seq)
		}
	}
	return s
}

// Exists reports whether m has ever been committed.
func (m *Manifest) Exists() bool { return m.revision != 0 }

// IsBlank reports whether m stands in for a manifest that cannot be read.
func (m *Manifest) IsBlank() bool { return m.revision != 0 && m.self == streams.ObjectRef{} }

// Object returns where the manifest is stored.
func (m *Manifest) Object() streams.ObjectRef { return m.self }

func (s Segment) String() string {
	return fmt.Sprintf("the segment of events %d to %d (%.12s)", s.First, s.Last, s.Object.SHA256)
}

// A Removal is an erasure or an expiry.
type Removal struct {
	Seq    uint64   `json:"seq"`
	Erases bool     `json:"erases,omitempty"`
	JIDs   [][]byte `json:"jids"` // as bytes, which JSON keeps exactly
}

// Through returns the last sequence in the archive.
func (m *Manifest) Through() uint64 {
	if len(m.Segments) == 0 {
		return 0
	}
	return m.Segments[len(m.Segments)-1].Last
}

// From returns the segments that hold a sequence and all later ones.
func (m *Manifest) From(seq uint64) []Segment {
	return m.Segments[sort.Search(len(m.Segments), func(i int) bool { return m.Segments[i].Last >= seq }):]
}

// Parse decodes and checks a manifest.
func Parse(text []byte) (*Manifest, error) {
	m := &Manifest{}
	err := json.Unmarshal(text, m)
	switch {
	case m.Format > Format:
		return nil, fmt.Errorf("%w, %d, and this version reads %d", format.ErrNewer, m.Format, Format)
	case err == nil && m.Format == 0:
		err = errors.New("it names no format")
	}
	next := uint64(1)
	for _, s := range m.Segments {
		if err == nil && (s.First != next || s.Last < s.First || s.Last-s.First > 1<<20) {
			err = fmt.Errorf("it lists no segment that starts at event %d", next)
		}
		next = s.Last + 1
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errs.ErrMissingOrAltered, err)
	}
	return m, nil
}

// A Job is a JID, in the forms by which segments are searched.
type Job struct {
	JID   string
	timed bool
	time  int64
}

// JobOf prepares a search.
func JobOf(id string) Job {
	at, err := result.ParseJID(id)
	return Job{JID: id, timed: err == nil, time: at.UnixMicro()}
}

func (s Segment) spans(j Job) bool {
	if j.timed {
		return s.Earliest <= j.time && j.time <= s.Latest
	}
	return s.Named
}
