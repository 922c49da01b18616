package streams

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A Replica is one server's copy of a stream, as the leader sees it.
type Replica struct {
	// Server is empty if the stream has no other replica.
	Server  string
	Leads   bool
	Offline bool
	// Current is false of one that is behind, or has been silent for longer than heartbeats allow.
	Current bool
}

// Replicas lists those of a state, by name.
func Replicas(info *jetstream.StreamInfo) []Replica {
	if info.Config.Replicas <= 1 || info.Cluster == nil {
		return []Replica{{Leads: true, Current: true}}
	}
	all := []Replica{{Server: info.Cluster.Leader, Leads: true, Current: true}}
	for _, peer := range info.Cluster.Replicas {
		silent := peer.Offline || peer.Active > 2*time.Second || peer.Active == 0 && !peer.Current
		// Under load a healthy one is always a few writes behind.
		all = append(all, Replica{Server: peer.Name, Offline: silent, Current: !silent && (peer.Current || peer.Lag < 100)})
	}
	slices.SortFunc(all, func(a, b Replica) int { return strings.Compare(a.Server, b.Server) })
	return all
}

// suspects are the replicas that have lately lacked a message which another had.
type suspects struct {
	mu    sync.Mutex
	since map[string]time.Time
	// steppedDown is when a leader was last asked to step down.
	steppedDown time.Time
}

// suspicion is how long readers avoid a suspect.
const suspicion = time.Minute

func (s *suspects) has(server string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.since[server]) < suspicion
}

// Suspect has readers avoid a replica for a while, in favour of another that is whole. If it
// leads it is asked to step down: it would misjudge guards, and pass its holes on to a new replica.
func (s *Stream) Suspect(ctx context.Context, server, whole string) {
	if !s.Replicated() || server == "" {
		return
	}
	s.suspects.mu.Lock()
	s.suspects.since[server] = time.Now()
	delete(s.suspects.since, whole)
	s.suspects.mu.Unlock()
	s.stepDown(ctx, server, whole)
}

// stepDown asks a server to hand over if it leads, to a successor if one is named.
func (s *Stream) stepDown(ctx context.Context, server, successor string) {
	s.suspects.mu.Lock()
	due := time.Since(s.suspects.steppedDown) > 2*time.Second
	s.suspects.mu.Unlock()
	if !due {
		return
	} else if info, err := s.Peek(ctx); err != nil || !leads(info) || info.Cluster.Leader != server {
		return
	}
	s.suspects.mu.Lock()
	s.suspects.steppedDown = time.Now()
	s.suspects.mu.Unlock()
	var request []byte
	if successor != "" {
		request, _ = json.Marshal(map[string]any{"placement": map[string]string{"preferred": successor}}) // always encodes
	}
	limited, cancel := context.WithTimeout(ctx, Attempt)
	defer cancel()
	_, _ = s.js.Conn().RequestWithContext(limited, s.api("STREAM.LEADER.STEPDOWN"), request) // the next reader tries again
}

// suspectLeader is for a leader that has refused what it should not.
func (s *Stream) suspectLeader(ctx context.Context) {
	if info, err := s.Peek(ctx); err == nil && leads(info) {
		s.Suspect(ctx, info.Cluster.Leader, "")
	}
}

// Suspected reports whether any reader has lately found a replica faulty.
func (s *Stream) Suspected(since time.Time) bool {
	s.suspects.mu.Lock()
	defer s.suspects.mu.Unlock()
	for _, at := range s.suspects.since {
		if at.After(since) {
			return true
		}
	}
	return false
}
