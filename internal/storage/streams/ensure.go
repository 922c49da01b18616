package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pause"
)

// ErrUnsafe reports a stream whose settings could lose or hide what it holds.
var ErrUnsafe = errors.New("could lose or hide events")

// creation is how long a stream that another process creates may take to appear.
const creation = 5 * time.Second

// beingCreated reports whether opening a stream has failed as it does while another
// process creates it.
func beingCreated(err error) bool {
	return errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) ||
		errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrBucketNotFound)
}

// NotClustered reports whether a single server has been asked for several replicas.
func NotClustered(err error) bool {
	const notClustered = 10074
	return hasCode(err, notClustered)
}

// Ensure returns the stream that cfg names, and creates it on disk if it is
// missing. It changes no stream that exists, and refuses one that is unsafe.
//
// Buckets are made here too, as the streams that they are: nats.go would turn
// on direct gets, which any replica may answer from an old state.
func Ensure(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) (*Stream, error) {
	cfg.Storage, cfg.Discard = jetstream.FileStorage, jetstream.DiscardNew
	s, err := js.Stream(ctx, cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		s, err = js.CreateStream(ctx, cfg)
	}
	// While another process creates a stream, its name is in use and it is not found.
	for limit := time.Now().Add(creation); beingCreated(err) && time.Now().Before(limit) && pause.For(ctx, 20*time.Millisecond); {
		s, err = js.Stream(ctx, cfg.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", cfg.Name, explainFull(err))
	}
	if settings := unsafeSettings(s.CachedInfo().Config, cfg); settings != nil {
		return nil, fmt.Errorf("stream %s %w: change its %s", cfg.Name, ErrUnsafe, strings.Join(settings, ", and its "))
	}
	return &Stream{Stream: s, js: js, suspects: suspects{since: map[string]time.Time{}}}, nil
}

// unsafeSettings holds a stream's settings against those that it would be made with.
func unsafeSettings(c, want jetstream.StreamConfig) (settings []string) {
	lacksSubject := slices.ContainsFunc(want.Subjects, func(subject string) bool { return !slices.Contains(c.Subjects, subject) })
	for _, rule := range []struct {
		broken bool
		fix    string
	}{
		{c.Storage != jetstream.FileStorage, "storage to file"},
		{c.Retention != jetstream.LimitsPolicy, "retention to limits"},
		{c.AllowDirect, "allow_direct to false"},
		{c.MaxAge != 0, "max_age to 0"},
		{c.Discard == jetstream.DiscardOld && (c.MaxMsgs > 0 || c.MaxBytes > 0), "discard policy to new"},
		{c.MaxMsgsPerSubject > 0 && want.MaxMsgsPerSubject == 0, "max_msgs_per_subject to -1"},
		{c.AllowRollup && !want.AllowRollup, "allow_rollup_hdrs to false"},
		{c.AllowMsgTTL, "allow_msg_ttl to false, by making it anew"},
		{c.PersistMode == jetstream.AsyncPersistMode, "persist_mode to default, by making it anew"},
		{c.DenyPurge, "deny_purge to false, by making it anew"},
		{c.DenyDelete && !want.DenyDelete, "deny_delete to false, by making it anew"},
		{c.NoAck, "no_ack to false"},
		{c.SubjectTransform != nil, "subject_transform to none"},
		{lacksSubject, "subjects to " + strings.Join(want.Subjects, " ")},
		{c.Replicas < want.Replicas, fmt.Sprintf("num_replicas from %d to %d", c.Replicas, want.Replicas)},
	} {
		if rule.broken {
			settings = append(settings, rule.fix)
		}
	}
	return settings
}
