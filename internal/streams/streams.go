// Package streams creates the ledger's JetStream streams and buckets with safe
// settings, and asks them questions whose answers must not be stale.
package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Ensure returns the stream that cfg names, and creates it on disk if it is
// missing. It changes no stream that exists, and refuses one that is unsafe.
//
// Buckets are made here too, as the streams that they are: nats.go would turn
// on direct gets, which any replica may answer from an old state.
func Ensure(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	cfg.Storage, cfg.Discard = jetstream.FileStorage, jetstream.DiscardNew
	s, err := js.Stream(ctx, cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if s, err = js.CreateStream(ctx, cfg); errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			s, err = js.Stream(ctx, cfg.Name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", cfg.Name, err)
	}
	if setting := unsafeSetting(s.CachedInfo().Config); setting != "" {
		return nil, fmt.Errorf("stream %s could lose or hide events: change its %s", cfg.Name, setting)
	}
	return s, nil
}

func unsafeSetting(c jetstream.StreamConfig) string {
	switch {
	case c.Storage != jetstream.FileStorage:
		return "storage to file"
	case c.Retention != jetstream.LimitsPolicy:
		return "retention to limits"
	case c.AllowDirect:
		return "allow_direct to false"
	case c.MaxAge != 0:
		return "max_age to 0"
	case c.Discard == jetstream.DiscardOld && (c.MaxMsgs > 0 || c.MaxBytes > 0):
		return "discard policy to new"
	}
	return ""
}

// Taken reports whether a write was refused because its subject's last
// sequence was not the expected one. The refusal is final.
func Taken(err error) bool { return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) }

// InFlight reports whether a guarded write was refused because another write
// to its subject is not yet settled. It is worth trying again.
func InFlight(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == code
}

// Info returns a stream's current configuration and state. Unlike
// [jetstream.Stream.Info], it is safe for concurrent use.
func Info(ctx context.Context, js jetstream.JetStream, name string) (*jetstream.StreamInfo, error) {
	s, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.CachedInfo(), nil
}

// lease is how recently a leader must have heard from a majority. nats-server
// sends heartbeats each second and holds no election within four of the last,
// so no other leader can have acknowledged a write in that time.
const lease = 2 * time.Second

// Authoritative reports whether info holds every write acknowledged before it
// was requested. A member without a leader answers too, and a leader that is
// cut off goes on answering for many seconds.
func Authoritative(info *jetstream.StreamInfo) bool {
	if info.Config.Replicas <= 1 {
		return true
	}
	c := info.Cluster
	// Replicas lists every member but the one that answered.
	if c == nil || c.Leader == "" || slices.ContainsFunc(c.Replicas, func(p *jetstream.PeerInfo) bool { return p.Name == c.Leader }) {
		return false
	}
	heard := 1
	for _, peer := range c.Replicas {
		if peer.Active > 0 && peer.Active < lease {
			heard++
		}
	}
	return heard > max(info.Config.Replicas, len(c.Replicas)+1)/2
}

// KeyValue returns a bucket that keeps the last value of each key, and creates
// it if it is missing.
func KeyValue(ctx context.Context, js jetstream.JetStream, bucket string, replicas int) (jetstream.KeyValue, error) {
	_, err := Ensure(ctx, js, jetstream.StreamConfig{
		Name: "KV_" + bucket, Subjects: []string{"$KV." + bucket + ".>"}, MaxMsgsPerSubject: 1, DenyDelete: true, Replicas: replicas,
	})
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, bucket)
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", bucket, err)
	}
	return kv, nil
}
