package saltimport

import (
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
	"jobledger/subjects"
)

// isReplayed reports whether a line of JSON is one that `ledger replay` printed.
func isReplayed(line ledger.Value) bool {
	return line.Get("tag") == nil && msgpack.KindOf(line.Get("seq")) == msgpack.Int && line.Get("subject") != nil
}

// replayedRecord returns the record in such a line. The ledger's own events,
// changes to the topology, stubs and lost events have none.
func replayedRecord(line ledger.Value) (ledger.Record, bool) {
	text := func(key string) string { return msgpack.Text(line.Get(key)) }
	r := ledger.Record{Kind: subjects.Kind(text("kind")), JID: text("jid"), Minion: text("minion"), Master: text("master"), Data: line.Get("data")}
	r.Occurred, _ = time.Parse(time.RFC3339, text("time")) // else it occurs now
	return r, r.Kind.OfJob()
}
