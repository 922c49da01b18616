package ledgertest

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
	"jobledger/ledger"
)

// A Message is plain JSON on a subject, and what JetStream's clock said when it came.
type Message struct {
	Recorded      time.Time
	Subject, Data string
}

// LogOf returns a log that begins with the messages. It is restored from a backup,
// since nobody can tell JetStream the time.
func LogOf(t testing.TB, messages ...Message) (*ledger.Log, jetstream.JetStream) {
	var s format.Segment
	for i, m := range messages {
		s.Add(format.Entry{Seq: uint64(i + 1), Recorded: m.Recorded, Subject: m.Subject, Data: []byte(m.Data)})
	}
	stored := s.Encode()
	ref := streams.DescribeObject(stored)
	files := map[string][]byte{
		archive.SegmentFile(ref): stored,
		archive.BackupManifest:   Must(json.Marshal(archive.Manifest{Format: archive.Format, Segments: []archive.Segment{{First: s.First, Last: s.Last, Object: ref}}})),
	}
	log, storage, js := Stored(t)
	Check(storage.Restore(t.Context(), func(_ context.Context, name string) ([]byte, error) { return files[name], nil }, nil))
	return log, js
}
