package eventlog

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/errs"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
	"jobledger/subjects"
)

// seqOf returns 0 for a message that was not found.
func seqOf(m *format.Entry) uint64 {
	if m == nil {
		return 0
	}
	return m.Seq
}

// Find returns the message on a job's subject, if that was acknowledged before a moment.
// It looks in the stream first, since messages move from there to the archive.
func (l *Log) Find(ctx context.Context, subject subjects.Subject, moment time.Time) (*format.Entry, error) {
	var first uint64
	if l.stream.Replicated() {
		// A leader's denial may be old, or come from a damaged disk. Its count can be checked.
		info, err := l.state(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) { return l.stream.StateSince(ctx, moment) })
		if err != nil {
			return nil, err
		}
		count, err := l.count(ctx, subject.String(), info.State.LastSeq)
		if err != nil {
			return nil, err
		}
		if whole, err := l.indexWhole(ctx, count.Info); err != nil {
			return nil, classify(ctx, "look up a subject", err)
		} else if !whole || count.Messages > 0 {
			if m, err := l.last(ctx, subject.String()); m != nil || err != nil {
				return m, err
			}
			if m, err := l.search(ctx, subject); err != nil || m == nil || m.Lost == "" {
				return m, err
			}
			return nil, nil
		}
		first = count.Info.State.FirstSeq
	} else if m, err := l.last(ctx, subject.String()); m != nil || err != nil {
		return m, err
	}
	entries, err := l.archivedJob(ctx, func(ctx context.Context) (*archive.Manifest, error) {
		if m, err := l.store.Recent(ctx); err != nil || m.Through()+1 >= first {
			return m, err
		}
		return l.store.Manifest(ctx)
	}, subject.JID)
	if err != nil {
		return nil, err
	}
	return l.archived(ctx, entries, subject)
}

// search reads a whole job for the first message on one of its subjects. Failing
// that, it returns any event of the job that may have been this and is lost.
func (l *Log) search(ctx context.Context, subject subjects.Subject) (lost *format.Entry, _ error) {
	for m, err := range l.walk(ctx, Filter{JID: subject.JID}, false) {
		switch {
		case err != nil:
			return nil, err
		case m.Subject == subject.String():
			return &m, nil
		case m.Lost != "":
			lost = &m
		}
	}
	return lost, nil
}

// last returns the last message that matches filter, if the leader has a sound one.
func (l *Log) last(ctx context.Context, filter string) (*format.Entry, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m, err := l.stream.GetLastMsgForSubject(limited, filter)
	switch {
	case streams.Denied(err):
		return nil, nil
	case err != nil:
		return nil, unavailable(ctx, "look up a subject", err)
	case l.stream.Replicated() && !sound(m):
		settled, err := l.messageAt(ctx, m.Sequence)
		return &settled, err
	}
	return new(format.Inflate(stored(m))), nil
}

func (l *Log) archived(ctx context.Context, entries archive.JobEntries, subject subjects.Subject) (*format.Entry, error) {
	seq := entries.Find(subject.String())
	if seq == 0 {
		return nil, nil
	}
	m, err := l.messageAt(ctx, seq)
	if err != nil {
		return nil, err
	}
	return &m, nil
}

// archivedJob returns what the archive has of a job. Damage only hides part of that:
// a ledger goes on recording.
func (l *Log) archivedJob(ctx context.Context, manifest func(context.Context) (*archive.Manifest, error), jid string) (entries archive.JobEntries, _ error) {
	for {
		m, err := manifest(ctx)
		if err == nil {
			entries, err = l.archive.JobEntries(ctx, m, jid)
		}
		if errors.Is(err, errs.ErrMissingOrAltered) {
			l.noteDamage(err)
			return entries, nil
		} else if !errors.Is(err, archive.ErrChanged) {
			return entries, classify(ctx, "look in the archive", err)
		}
	}
}
