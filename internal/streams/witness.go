package streams

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pause"
)

const (
	// lease is how recently a leader must have heard from a majority. nats-server
	// sends heartbeats each second and holds no election within four of the last,
	// so no other leader can have acknowledged a write in that time.
	lease = 2 * time.Second
	// backlog is how long a leader that wakes may take to read what has waited for it.
	backlog = time.Second / 2
	// vigil is how long a witness keeps looking after it was last asked.
	vigil = 10 * time.Minute
)

// ErrNoMajority reports that no leader of a stream is known to have one.
var ErrNoMajority = errors.New("NATS has no leader in touch with a majority of its servers")

// A Witness tells whether a stream's leader still is one.
//
// A leader's own word is not enough. It dates what it hears by when it reads it, so
// one that wakes from a pause, or is reconnected, seems to have just heard from all,
// though it has been replaced. It is believed only while it answers without a gap,
// and after a gap only once a majority has spoken again, later than any backlog, or
// has stored a write that we have only just sent.
type Witness struct {
	js   jetstream.JetStream
	name string

	mu       sync.Mutex
	reigns   map[reign]sighting
	stored   write
	asked    time.Time
	watching bool
}

type reign struct {
	leader string
	since  int64
}

// A sighting is an unbroken run of answers in which a leader claims a majority.
type sighting struct {
	// began is the first answer, by the leader's clock. last is the latest request, by ours.
	began, last time.Time
	believed    bool
}

// A write is a message that a majority has stored, and when it was sent, by our clock.
type write struct {
	seq  uint64
	sent time.Time
}

// NewWitness returns a witness of the stream with a name.
func NewWitness(js jetstream.JetStream, name string) *Witness {
	return &Witness{js: js, name: name, reigns: map[reign]sighting{}}
}

// Stored tells the witness that a message, sent at a time, was given a sequence.
func (w *Witness) Stored(seq uint64, sent time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if seq > w.stored.seq {
		w.stored = write{seq, sent}
	}
}

// Info returns a state of the stream that holds every write acknowledged before the
// call, and asks until it has one or ctx ends. On a cluster, the first call takes
// up to 1.5 s. With a filter, State.NumSubjects counts only those that match it.
func (w *Witness) Info(ctx context.Context, filter string) (*jetstream.StreamInfo, error) {
	for {
		switch info, believed, err := w.look(ctx, filter); {
		case err != nil:
			return nil, err
		case believed:
			w.keepWatch(info)
			return info, nil
		case !pause.For(ctx, 50*time.Millisecond):
			return nil, fmt.Errorf("stream %s: %w", w.name, ErrNoMajority)
		}
	}
}

// Confirm returns nil once a denial that the stream has just given can be asked again
// and believed. A leader that wakes denies what its successor has, until it is through its backlog.
func (w *Witness) Confirm(ctx context.Context) error {
	if !pause.For(ctx, 2*backlog) {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, 2*lease)
	defer cancel()
	_, err := w.Info(ctx, "")
	return err
}

func (w *Witness) look(ctx context.Context, filter string) (_ *jetstream.StreamInfo, believed bool, _ error) {
	asked := time.Now()
	info, err := infoOn(ctx, w.js, w.name, filter)
	return info, err == nil && w.believes(info, asked, time.Now()), err
}

func (w *Witness) believes(info *jetstream.StreamInfo, asked, answered time.Time) bool {
	if info.Config.Replicas <= 1 {
		return true
	}
	silence, ok := majoritySilence(info)
	if !ok || silence >= lease {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.reigns, func(_ reign, s sighting) bool { return answered.Sub(s.last) >= lease })
	r := reign{info.Cluster.Leader, info.Cluster.LeaderSince.UnixNano()}
	s, unbroken := w.reigns[r]
	if !unbroken {
		s.began = info.TimeStamp
	}
	// A leader that has the write was in touch with a majority after that was sent.
	proven := info.State.LastSeq >= w.stored.seq && answered.Sub(w.stored.sent) < lease
	if s.believed = s.believed || proven || info.TimeStamp.Sub(s.began)-silence >= backlog; asked.After(s.last) {
		s.last = asked
	}
	w.reigns[r] = s
	return s.believed
}

// majoritySilence returns how long ago the one that answered has heard from a
// majority. It reports false if that is no leader: a member without one answers too.
func majoritySilence(info *jetstream.StreamInfo) (time.Duration, bool) {
	c := info.Cluster
	// One that is elected sets LeaderSince once it has stored its predecessor's
	// writes. Replicas lists every member but the one that answered.
	if c == nil || c.Leader == "" || c.LeaderSince == nil || slices.ContainsFunc(c.Replicas, func(p *jetstream.PeerInfo) bool { return p.Name == c.Leader }) {
		return 0, false
	}
	var silences []time.Duration
	for _, peer := range c.Replicas {
		if peer.Active > 0 {
			silences = append(silences, peer.Active)
		}
	}
	needed := max(info.Config.Replicas, len(c.Replicas)+1) / 2
	if slices.Sort(silences); len(silences) < needed {
		return 0, false
	}
	return silences[needed-1], true
}

// keepWatch leaves no gap between calls, so that the next need not wait.
func (w *Witness) keepWatch(info *jetstream.StreamInfo) {
	if info.Config.Replicas <= 1 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asked = time.Now(); !w.watching {
		w.watching = true
		go w.watch()
	}
}

func (w *Witness) watch() {
	for {
		time.Sleep(lease / 4)
		w.mu.Lock()
		idle := time.Since(w.asked)
		watching := idle < vigil && !w.js.Conn().IsClosed()
		w.watching = watching
		if w.mu.Unlock(); !watching {
			return
		} else if idle > lease/8 {
			_, _, _ = w.look(context.Background(), "") // a failure is a gap like any
		}
	}
}
