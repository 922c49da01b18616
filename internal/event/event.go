// Package event has the records that writers append, the events that readers get, and the rules
// that hold for each. It links no NATS, so clients can use it; the package ledger exports its types.
package event

import (
	"context"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/subjects"
)

// A Record is what a writer has to say about a job.
type Record struct {
	Kind subjects.Kind
	// JID and Minion alone say whose record this is, whatever Data claims.
	// Minion is set on a return only.
	JID, Minion string
	// Occurred is when it happened by the writer's clock; by default, now.
	Occurred time.Time
	// Origin names the writer; by default, that of the log.
	Origin string
	// Master is the id of the Salt master that the record came through, if any.
	Master string
	// Data is a map with Salt's field names, and is kept whole.
	//
	//	Publish  fun, arg, tgt, tgt_type, user, minions
	//	Return   return, retcode, success, fun, fun_args, out
	//	Expect   minions, syndic
	//	Missing  minions, reason
	Data msgpack.Value

	decoded *result.Payload
}

// ImportOrigin is the Origin of what ledger import writes, which is history and no news.
const ImportOrigin = "import"

// Payload returns Data decoded. That costs a pass over it, unless r is [Record.Decoded].
func (r Record) Payload() *result.Payload {
	// Data may be replaced, but is never changed in place.
	if p := r.decoded; p != nil && p.Kind == r.Kind && len(p.Data) == len(r.Data) && (len(r.Data) == 0 || &p.Data[0] == &r.Data[0]) {
		return p
	}
	return result.Decode(r.Kind, r.Data)
}

// Decoded returns r with its payload attached, which all its copies share until they get another
// Kind or Data. The log yields plain events, which can be compared, and hold no more than their data.
func (r Record) Decoded() Record {
	r.decoded = r.Payload()
	return r
}

// An Event is a record in its place in the log.
type Event struct {
	Record
	Seq      uint64
	ID       string // a ULID
	Subject  string
	Recorded time.Time // by JetStream's clock
	// Token is the id of the token that it was written with, if any.
	Token string
	// Redacted lists the paths in Data that were removed or masked before it was stored.
	Redacted []string
	// Direct marks plain JSON that a NATS client published by itself. Nothing
	// was removed from it.
	Direct bool
	// Unreadable says why the stored message cannot be understood, if so. Such
	// an event has no Kind and no Data, and views set it aside.
	Unreadable string
	// Lost is true of an unreadable event whose message or body is gone, and no
	// removal explains that: the log is damaged.
	Lost bool
	// RemovedBy, if not 0, is the sequence of the event that erased or expired
	// this one's job. Such an event has no Kind and no Data either.
	RemovedBy uint64
	// RedactedBy, if not 0, is the sequence of the event that vouches for Data, from which
	// secrets were taken after it was stored. That event lists the digest Replacement.
	RedactedBy  uint64
	Replacement [32]byte
	// Rules is the version of the default rules by which it was masked, or 0 for the first release's.
	Rules int
	// Hash is its leaf hash in the log's Merkle tree, which a removal or a redaction leaves as it was.
	Hash [32]byte
}

// An Outcome says what became of an appended record.
type Outcome string

// The outcomes of an append. None of them calls for sending the record again.
const (
	// Stored: the record is new.
	Stored Outcome = "stored"
	// Duplicate: the log had the record, or a fuller copy, and nothing was added.
	Duplicate Outcome = "duplicate"
	// Conflict: the record is new, and contradicts an earlier one, which stands.
	Conflict Outcome = "conflict"
	// Removed: the job was erased or has expired, and nothing was added. The
	// receipt has the sequence of that removal.
	Removed Outcome = "removed"
)

// A Receipt says where in the log a record is.
type Receipt struct {
	Seq     uint64
	Outcome Outcome
	// Masked is true of a return from whose value secrets were taken.
	Masked bool
}

// The limits on one event. Ids are limited by [jobledger/subjects.MaxID].
const (
	MaxData  = 256 << 20        // bytes of msgpack
	MaxDepth = msgpack.MaxDepth // levels of nesting in each field
)

// FirstSubject is the subject of the first record of r's kind, job and minion.
func (r Record) FirstSubject() subjects.Subject {
	return subjects.Subject{Kind: r.Kind, JID: r.JID, Minion: r.Minion}
}

// FromBus returns the record of an event on a master's bus, or false if that is about no job.
func FromBus(tag string, data msgpack.Value, master string) (Record, bool) {
	e, ok := result.FromBus(tag, data, master)
	return Record{Kind: e.Kind, JID: e.JID, Minion: e.Minion, Occurred: e.Occurred, Master: master, Data: e.Data}, ok
}

type tokenKey struct{}

// WithToken returns a context whose writes record the id of the token that the
// caller has checked. The log itself knows no tokens.
func WithToken(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, tokenKey{}, id)
}

// Token returns the id from [WithToken], or "".
func Token(ctx context.Context) string {
	id, _ := ctx.Value(tokenKey{}).(string)
	return id
}
