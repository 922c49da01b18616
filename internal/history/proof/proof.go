// Package proof checks the file that shows, with no ledger at hand, that a job's events are
// in a signed tree. It links neither NATS nor Pebble.
package proof

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"jobledger/internal/encoding/input"
	"jobledger/internal/errs"
	"jobledger/internal/event"
	"jobledger/internal/result"
	"jobledger/internal/storage/format"
	"jobledger/subjects"
)

// The versions of the file. Only one with a redacted event has the newer.
const (
	PlainFormat = 1
	Format      = 2
)

// A File is a proof, as docs/reference/format.md describes it. Whatever may not be UTF-8 is bytes.
type File struct {
	Format     int    `json:"format"`
	JID        []byte `json:"jid"`
	Checkpoint string `json:"checkpoint"`
	Leaves     []Leaf `json:"leaves,omitempty"` // [history.Proof.Write] adds them by itself
}

// A Leaf is one event, with its path to the root.
type Leaf struct {
	Seq      uint64     `json:"seq"`
	Recorded time.Time  `json:"recorded"`
	Subject  []byte     `json:"subject"`
	Header   [][][]byte `json:"header,omitempty"` // each a name and its values
	Data     []byte     `json:"data,omitempty"`
	Object   []byte     `json:"object,omitempty"`
	// A stub has these in place of the three above.
	Digest    []byte `json:"digest,omitempty"`
	RemovedBy uint64 `json:"removed_by,omitempty"`
	// A redacted event has this, and the Digest that it had before.
	RedactedBy uint64 `json:"redacted_by,omitempty"`

	Path tlog.RecordProof `json:"path"`
}

// LeafOf returns the leaf of a message, without its Object and its Path.
func LeafOf(m format.Entry) Leaf {
	l := Leaf{Seq: m.Seq, Recorded: m.Recorded, Subject: []byte(m.Subject), Data: m.Data}
	for _, name := range slices.Sorted(maps.Keys(m.Header)) {
		field := [][]byte{[]byte(name)}
		for _, value := range m.Header[name] {
			field = append(field, []byte(value))
		}
		l.Header = append(l.Header, field)
	}
	if m.Stub != nil {
		l.Digest, l.RemovedBy = m.Stub.Digest[:], m.Stub.By
	} else if m.Replaces != nil {
		l.Digest, l.RedactedBy = m.Replaces.Digest[:], m.Replaces.By
	}
	return l
}

func (l Leaf) message() format.Entry {
	m := format.Entry{Seq: l.Seq, Recorded: time.Unix(0, l.Recorded.UnixNano()).UTC(), Subject: string(l.Subject)}
	if l.RemovedBy != 0 {
		m.Stub = &format.Stub{By: l.RemovedBy}
		copy(m.Stub.Digest[:], l.Digest)
		return m
	} else if l.RedactedBy != 0 {
		m.Replaces = &format.Replaced{By: l.RedactedBy}
		copy(m.Replaces.Digest[:], l.Digest)
	}
	m.Header, m.Data, m.Object = map[string][]string{}, l.Data, l.Object
	for _, field := range l.Header {
		for i := 1; i < len(field); i++ {
			m.Header[string(field[0])] = append(m.Header[string(field[0])], string(field[i]))
		}
	}
	return m
}

// IsIn reports whether the leaf's path leads to a head.
func (l Leaf) IsIn(head format.TreeHead) bool {
	return l.Seq > 0 && l.Seq <= head.Size &&
		tlog.CheckRecord(l.Path, int64(head.Size), head.Root, int64(l.Seq-1), l.message().Hash()) == nil
}

// Proved is what a proof shows.
type Proved struct {
	JID        string
	Checkpoint format.Checkpoint
	Events     []event.Event
}

// ErrFalse reports a proof that can be read, and does not hold.
var ErrFalse = errors.New("the proof does not hold")

// Check verifies a proof against a public key.
func Check(text []byte, publicKey string) (Proved, error) {
	var f File
	switch err := json.Unmarshal(input.Text(text), &f); {
	case f.Format > Format:
		return Proved{}, fmt.Errorf("it has format %d, and this version reads %d: %w", f.Format, Format, errs.ErrNewerFormat)
	case f.Format == 0:
		return Proved{}, fmt.Errorf("%w: it is not a whole proof: give a file that 'ledger proof make' wrote", errs.ErrInvalid)
	case err != nil:
		return Proved{}, fmt.Errorf("%w: it was altered: %w", ErrFalse, err)
	}
	c, err := format.OpenCheckpoint([]byte(f.Checkpoint), publicKey)
	if errors.Is(err, format.ErrKey) {
		return Proved{}, fmt.Errorf("%w: %w", errs.ErrInvalid, err)
	} else if err != nil {
		return Proved{}, fmt.Errorf("%w: its checkpoint: %w", ErrFalse, err)
	}
	p := Proved{JID: string(f.JID), Checkpoint: c}
	if err := p.take(f.Leaves); err != nil {
		return Proved{}, fmt.Errorf("%w: %w", ErrFalse, err)
	}
	return p, nil
}

func (p *Proved) take(leaves []Leaf) error {
	removals, ofJob := map[uint64]bool{}, false
	redactions := map[uint64]result.Redaction{}
	for i, l := range leaves {
		m := l.message()
		e := format.Decode(m)
		switch {
		case !l.IsIn(p.Checkpoint.TreeHead), i > 0 && l.Seq <= leaves[i-1].Seq:
			return fmt.Errorf("event %d is not as the signed tree has it", l.Seq)
		case m.PointsToObject() && e.Unreadable != "":
			return fmt.Errorf("event %d: %s", l.Seq, e.Unreadable)
		case slices.Contains(e.Payload().Removal().JIDs, p.JID):
			removals[e.Seq] = true
		case e.Kind == subjects.Redact:
			redactions[e.Seq] = e.Payload().Redaction()
		case format.JIDOf([]byte(e.Subject)) != p.JID || p.JID == "":
			return fmt.Errorf("event %d is not of job %q", l.Seq, p.JID)
		default:
			ofJob = true
		}
		p.Events = append(p.Events, e)
	}
	// Anyone can make a stub of a leaf, so each needs its removal.
	for _, e := range p.Events {
		if e.RemovedBy != 0 && !removals[e.RemovedBy] {
			return fmt.Errorf("the body of event %d is left out, and no erasure or expiry explains that", e.Seq)
		} else if e.RedactedBy != 0 && (e.RedactedBy <= e.Seq || !redactions[e.RedactedBy].Lists(e.Seq, e.Replacement)) {
			return fmt.Errorf("the body of event %d is replaced, and no redaction vouches for the new one", e.Seq)
		}
	}
	if !ofJob {
		return errors.New("it has no event of its job")
	}
	return nil
}
