package streams

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// A Stream is a stream whose reads outlast a change of leader. Whatever one of its
// replicas delivers is real, but only [Stream.State], [Stream.Count] and a [Poll] can
// show that there is nothing more.
type Stream struct {
	jetstream.Stream
	js       jetstream.JetStream
	barrier  barrier
	suspects suspects
}

// Name returns the stream's name.
func (s *Stream) Name() string { return s.CachedInfo().Config.Name }

// Replicated reports whether the stream had more than one replica when it was opened.
func (s *Stream) Replicated() bool { return s.CachedInfo().Config.Replicas > 1 }

// GetMsg asks whichever server believes that it leads.
func (s *Stream) GetMsg(ctx context.Context, seq uint64, opts ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return Ask(ctx, s.js, func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return s.Stream.GetMsg(ctx, seq, opts...) })
}

// GetLastMsgForSubject asks whichever server believes that it leads.
func (s *Stream) GetLastMsgForSubject(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	return Ask(ctx, s.js, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.Stream.GetLastMsgForSubject(ctx, subject)
	})
}

// PurgeThrough removes the messages through a sequence. A stream that ends before that goes on after it.
func (s *Stream) PurgeThrough(ctx context.Context, seq uint64, opts ...jetstream.StreamPurgeOpt) error {
	_, err := Ask(ctx, s.js, func(ctx context.Context) (any, error) {
		return nil, s.Purge(ctx, append(opts, jetstream.WithPurgeSequence(seq+1))...)
	})
	return err
}

// api returns the subject of a request about the stream, such as "STREAM.INFO".
func (s *Stream) api(request string) string {
	prefix := jetstream.DefaultAPIPrefix
	switch opts := s.js.Options(); {
	case opts.Domain != "":
		prefix = "$JS." + opts.Domain + ".API."
	case opts.APIPrefix != "":
		prefix = strings.TrimSuffix(opts.APIPrefix, ".") + "."
	}
	return prefix + request + "." + s.Name()
}
