package ledger

import (
	"fmt"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/event"
)

// The limits on one event. Ids are limited by [jobledger/subjects.MaxID].
const (
	MaxData  = event.MaxData  // bytes of msgpack
	MaxDepth = event.MaxDepth // levels of nesting in each field
)

// A Record is what a writer has to say about a job: its Kind, the JID, the Minion if it
// is a return, and Data, a map with Salt's field names. Occurred, Origin and Master are optional.
type Record = event.Record

// An Event is a [Record] in its place in the log, which is Seq. One that is Unreadable,
// Lost or RemovedBy an erasure or an expiry has no Kind and no Data.
type Event = event.Event

// A Receipt has the Seq of a record in the log, and the Outcome of its append.
type Receipt = event.Receipt

// An Outcome says what became of an appended record.
type Outcome = event.Outcome

// The outcomes of an append. None of them calls for sending the record again.
const (
	Stored    = event.Stored    // the record is new
	Duplicate = event.Duplicate // the log had the record, or a fuller copy, and nothing was added
	Conflict  = event.Conflict  // the record is new, and contradicts an earlier one, which stands
	Removed   = event.Removed   // the job was removed by the event in the receipt, and nothing was added
)

// A Value is one msgpack value, kept exactly as it was written: bytes, keys of any type,
// key order and NaN included. An empty Value is absent. Get returns the value under a key
// of a map, Decode stores it in a Go value, and String gives it as JSON.
type Value = msgpack.Value

// ValueOf encodes a Go value. Struct fields are named by their json tags, and
// a Value inside v is embedded as it is.
func ValueOf(v any) (Value, error) {
	b, err := msgpack.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return b, nil
}
