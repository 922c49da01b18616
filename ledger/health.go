package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"jobledger/internal/archive"
	"jobledger/internal/objects"
	"jobledger/internal/streams"
)

// Stats describe a log.
type Stats struct {
	// Head is the last sequence, and Archived the last in the archive.
	Head, Archived uint64
	// LiveEvents and LiveBytes are what the stream holds.
	LiveEvents, LiveBytes uint64
	Segments              int
	SegmentBytes          uint64
	// Replicas is how many copies the stream should have, and Current how many are
	// up to date. On a cluster, Leader names the NATS server that leads it.
	Replicas, Current int
	Leader            string
	// Unfinished is true if [Log.Archive] has an interrupted run to finish.
	Unfinished bool
	// Lost counts the sequences that JetStream admits to be gone.
	Lost uint64
	// Damage describes that, and what readers of this Log have met. Only reading
	// everything finds it all.
	Damage []string
}

// Stats describes the log without reading it.
func (l *Log) Stats(ctx context.Context) (s Stats, _ error) {
	var first, stored uint64
	if l.backup == nil {
		// The stream is asked first, so that what it has purged is in the manifest.
		info, err := l.info(ctx)
		if err != nil {
			return s, err
		}
		s.Head, s.LiveEvents, s.LiveBytes, first = info.State.LastSeq, info.State.Msgs, info.State.Bytes, max(info.State.FirstSeq, 1)
		stored, s.Replicas, s.Current = s.LiveEvents, info.Config.Replicas, streams.Current(info)
		if s.Replicas > 1 {
			s.Leader = info.Cluster.Leader
		}
	}
	m, err := l.readable(ctx)
	if err != nil {
		return s, err
	}
	s.Archived, s.Segments = m.Through(), len(m.Segments)
	s.Head, s.Unfinished = max(s.Head, s.Archived), len(m.Pending) > 0 || l.backup == nil && first <= s.Archived
	for _, segment := range m.Segments {
		s.SegmentBytes, s.Lost = s.SegmentBytes+uint64(segment.Object.Size), s.Lost+segment.Lost
	}
	// Until a purge, the stream's count includes events of the archive.
	if first > s.Archived {
		s.Lost += s.Head - s.Archived - stored
	}
	if s.Lost > 0 {
		s.Damage = append(s.Damage, fmt.Sprintf("the log has holes: %d of its %d events are gone", s.Lost, s.Head))
	}
	s.Damage = append(s.Damage, l.findings.all()...)
	return s, nil
}

// CheckArchive reads every segment anew, and returns what is wrong with each.
func (l insider) CheckArchive(ctx context.Context) (damage []error, _ error) {
	for next := uint64(1); ; {
		m, err := l.manifest(ctx)
		if errors.Is(err, ErrDamaged) {
			return append(damage, err), nil
		} else if err != nil || next > m.Through() {
			return damage, err
		}
		s := m.From(next)[0]
		switch err := l.archive.Check(ctx, m, s); {
		case errors.Is(err, archive.ErrChanged):
			continue
		case errors.Is(err, objects.ErrDamaged):
			l.met(err)
			damage = append(damage, err)
		case err != nil:
			return nil, classify(ctx, "read the archive", err)
		}
		next = s.Last + 1
	}
}

// findings are the damage that readers have met.
type findings struct {
	mu    sync.Mutex
	texts []string
}

const maxFindings = 20

func (f *findings) all() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.texts)
}

func (l *Log) met(damage error) {
	f := &l.findings
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.texts) < maxFindings && !slices.Contains(f.texts, damage.Error()) {
		f.texts = append(f.texts, damage.Error())
	}
}
