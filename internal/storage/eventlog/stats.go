package eventlog

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/streams"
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
	// Servers are those that hold its replicas, if it has more than one.
	Servers []Server
	// Clock is the time at the stream's leader.
	Clock time.Time
	// Unfinished is true if [Log.Archive] has an interrupted run to finish.
	Unfinished bool
	// Lost counts the sequences that JetStream admits to be gone.
	Lost uint64
	// Damage describes that, and what readers of this Log have met. Only reading
	// everything finds it all.
	Damage []string
}

// A Server is a NATS server that holds a replica of the log.
type Server struct {
	Name string
	// Offline is true if the leader does not hear from it, and Current if it keeps up.
	Offline, Current bool
	// Healed is when it had last lost something that was then stored anew, and Loss says what.
	Healed time.Time
	Loss   string
}

func (s *Stats) describe(info *jetstream.StreamInfo) {
	for _, r := range streams.Replicas(info) {
		if r.Current {
			s.Current++
		}
		if r.Leads {
			s.Leader = r.Server
		}
		if r.Server != "" {
			s.Servers = append(s.Servers, Server{Name: r.Server, Offline: r.Offline, Current: r.Current})
		}
	}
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
		stored, s.Replicas, s.Clock = s.LiveEvents, info.Config.Replicas, info.TimeStamp
		s.describe(info)
	}
	m, err := l.readableManifest(ctx)
	if err != nil {
		return s, err
	}
	s.Archived, s.Segments = m.Through(), len(m.Segments)
	s.Head, s.Unfinished = max(s.Head, s.Archived), len(m.Pending) > 0 || l.backup == nil && first <= s.Archived
	for _, segment := range m.Segments {
		s.SegmentBytes, s.Lost = s.SegmentBytes+uint64(segment.Object.Size), s.Lost+segment.Lost
	}
	// Until a purge, the stream's count includes events of the archive. One of several
	// replicas does not speak for the others.
	if s.Replicas > 1 {
		s.Lost += l.damage.lostAfter(s.Archived)
	} else if first > s.Archived {
		s.Lost += max(s.Head-s.Archived-stored, l.damage.lostAfter(s.Archived))
	}
	for i, server := range s.Servers {
		for _, h := range l.store.Healings() {
			if h.Server == server.Name {
				s.Servers[i].Healed, s.Servers[i].Loss = h.At, h.What
			}
		}
	}
	if s.Lost > 0 {
		s.Damage = append(s.Damage, fmt.Sprintf("the log has holes: %d of its %d events are gone", s.Lost, s.Head))
	}
	s.Damage = append(s.Damage, l.damage.all()...)
	return s, nil
}

// RoughStats returns the Head, LiveEvents, LiveBytes and Unfinished of [Log.Stats] as they lately were,
// which costs a cluster no write.
func (l *Log) RoughStats(ctx context.Context) (Stats, error) {
	info, err := l.peek(ctx)
	if err != nil {
		return Stats{}, err
	}
	m := l.store.Known()
	return Stats{
		Head: info.State.LastSeq, LiveEvents: info.State.Msgs, LiveBytes: info.State.Bytes,
		Unfinished: len(m.Pending) > 0 || max(info.State.FirstSeq, 1) <= m.Through(),
	}, nil
}

// NoteBackup records that a backup has just been completed.
func (l *Log) NoteBackup(ctx context.Context) error { return l.store.NoteBackup(ctx, time.Now()) }

// BackedUp returns when a backup was last completed, or the zero time.
func (l *Log) BackedUp(ctx context.Context) (time.Time, error) { return l.store.BackedUp(ctx) }
