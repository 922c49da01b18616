package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"jobledger/internal/storage/datadir"
)

// natsLog drops nats-server's notices, and its traces, which would hold
// payloads. It keeps the first fatal error, which is reported in no other way.
type natsLog struct {
	to      *slog.Logger
	failed  context.Context
	fail    context.CancelCauseFunc
	refusal *atomic.Pointer[datadir.Refusal]
}

func (*natsLog) Noticef(string, ...any) {}
func (*natsLog) Debugf(string, ...any)  {}
func (*natsLog) Tracef(string, ...any)  {}

func (l *natsLog) Warnf(format string, args ...any) {
	l.to.Warn("nats-server", "message", fmt.Sprintf(format, args...))
	l.noteRefusal(format, args)
}

func (l *natsLog) Errorf(format string, args ...any) {
	l.to.Error("nats-server", "message", fmt.Sprintf(format, args...))
	l.noteRefusal(format, args)
}

func (l *natsLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.to.Error("nats-server", "message", err)
	if refusal := l.refusal.Load(); refusal != nil {
		err = fmt.Errorf("%w; after %w", err, refusal)
	}
	l.fail(fmt.Errorf("the embedded NATS does not start: %w", err))
}

// fatalMessages are in the messages after which nats-server takes no more writes.
var fatalMessages = []string{"ritical write error", "will be DISABLED", "disabling JetStream"}

func (l *natsLog) noteRefusal(format string, args []any) {
	if l.failed.Err() != nil || !slices.ContainsFunc(fatalMessages, func(words string) bool { return strings.Contains(format, words) }) {
		return
	}
	cause := fmt.Errorf(format, args...)
	if strings.Contains(format, "out of") {
		cause = syscall.ENOSPC
	}
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			cause = err
		}
	}
	refusal := datadir.RefusalOf(cause)
	l.refusal.Store(refusal)
	l.fail(refusal)
}
