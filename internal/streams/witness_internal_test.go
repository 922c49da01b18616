package streams

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestWhenALeaderIsBelieved(t *testing.T) {
	w, start := NewWitness(nil, ""), time.Now()
	const ms = time.Millisecond
	for _, look := range []struct {
		what, leader string
		at, silence  time.Duration
		want         bool
	}{
		{"a stranger", "a", 0, 300 * ms, false},
		{"it has heard nothing since", "a", 600 * ms, 900 * ms, false},
		{"the next heartbeat", "a", 750 * ms, 50 * ms, true},
		{"no gap", "a", 2700 * ms, 900 * ms, true},
		{"it wakes, and reads what had waited", "a", 9000 * ms, ms, false},
		{"its successor", "b", 9010 * ms, ms, false},
		{"it reads more of that", "a", 9100 * ms, ms, false},
		{"and then hears nothing", "a", 9700 * ms, 600 * ms, false},
		{"the successor hears on", "b", 9710 * ms, ms, true},
		{"cut off, within the lease", "b", 11_000 * ms, 1290 * ms, true},
		{"beyond it", "b", 12_000 * ms, 2290 * ms, false},
		{"still answering", "b", 13_500 * ms, 3790 * ms, false},
		{"reconnected", "b", 15_000 * ms, ms, false},
		{"no leader", "", 16_000 * ms, ms, false},
	} {
		at := start.Add(look.at)
		info := &jetstream.StreamInfo{Config: jetstream.StreamConfig{Replicas: 3}, TimeStamp: at.Add(time.Hour), Cluster: &jetstream.ClusterInfo{
			Leader: look.leader, LeaderSince: &start, Replicas: []*jetstream.PeerInfo{{Name: "x", Active: time.Minute}, {Name: "y", Active: look.silence}},
		}}
		if got := w.believes(info, at, at); got != look.want {
			t.Errorf("%s: believed is %t", look.what, got)
		}
	}
}

func TestAWriteJustStoredProvesALeader(t *testing.T) {
	const ms = time.Millisecond
	for _, look := range []struct {
		what    string
		lastSeq uint64
		age     time.Duration
		want    bool
	}{
		{"it has the write", 7, 10 * ms, true},
		{"and later ones", 9, 1900 * ms, true},
		{"its successor took the write", 6, 10 * ms, false},
		{"the write is older than the lease", 7, 2000 * ms, false},
	} {
		w, now := NewWitness(nil, ""), time.Now()
		w.Stored(7, now.Add(-look.age))
		w.Stored(5, now) // answers can cross
		info := &jetstream.StreamInfo{
			Config: jetstream.StreamConfig{Replicas: 3}, State: jetstream.StreamState{LastSeq: look.lastSeq}, TimeStamp: now,
			Cluster: &jetstream.ClusterInfo{Leader: "a", LeaderSince: &now, Replicas: []*jetstream.PeerInfo{{Name: "x", Active: ms}, {Name: "y"}}},
		}
		if got := w.believes(info, now, now); got != look.want {
			t.Errorf("%s: believed is %t", look.what, got)
		}
	}
}
