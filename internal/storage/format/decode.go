package format

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/oklog/ulid/v2"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/event"
	"jobledger/subjects"
)

// Decode returns the event in a message, whose Object must be set if it points
// to one. Bytes that make no sense give an unreadable event, the same for
// every reader.
func Decode(m Entry) event.Event {
	e := event.Event{Seq: m.Seq, Subject: m.Subject, Recorded: m.Recorded, Hash: m.Hash()}
	if m.Lost != "" {
		e.Unreadable, e.Lost = m.Lost, true
		return e
	}
	s, err := subjects.Parse(m.Subject)
	e.Occurred, e.JID, e.Minion = m.Recorded, s.JID, s.Minion
	if m.Stub != nil {
		e.RemovedBy, e.Occurred = m.Stub.By, m.Stub.Occurred
		return e
	}
	if m.Replaces != nil {
		e.RedactedBy, e.Replacement = m.Replaces.By, m.OwnDigest()
	}
	e.Kind = s.Kind
	switch version := m.Get(HeaderFormat); {
	case version != "" && version != strconv.Itoa(Version):
		err = fmt.Errorf("it claims format %.20q, which no ledger on this stream writes", version)
	case err != nil:
	case version == "":
		err = readDirect(&e, m.Data)
	default:
		if err = readHeader(&e, m); err == nil {
			err = readBody(&e, m)
		}
	}
	if err == nil {
		err = e.Check()
	}
	if e.ID == "" {
		e.ID = derivedID(m)
	}
	if err != nil {
		e.Kind, e.Data, e.Occurred, e.Unreadable = "", nil, e.Recorded, err.Error()
	}
	return e
}

// derivedID is the id of a message that brought none.
func derivedID(m Entry) string {
	var id ulid.ULID
	_ = id.SetTime(ulid.Timestamp(m.Recorded)) // good until the year 10889
	binary.BigEndian.PutUint64(id[8:], m.Seq)
	return id.String()
}

func readDirect(e *event.Event, text []byte) (err error) {
	e.Direct = true
	if e.Data, err = msgpack.FromJSON(bytes.TrimPrefix(text, []byte("\ufeff")), event.MaxDepth+1); err != nil {
		return err
	}
	e.Occurred = cmp.Or(e.Payload().Stamp(), e.Occurred)
	return nil
}

func readHeader(e *event.Event, m Entry) error {
	id, err := ulid.ParseStrict(m.Get(HeaderID))
	if err != nil {
		return fmt.Errorf("header %s: %w", HeaderID, err)
	}
	e.ID = id.String()
	if e.Occurred, err = time.Parse(time.RFC3339Nano, m.Get(headerOccurred)); err != nil {
		return fmt.Errorf("header %s is not a time", headerOccurred)
	}
	e.Occurred = e.Occurred.UTC()
	if e.Origin, err = subjects.Unescape(m.Get(headerOrigin)); err != nil {
		return fmt.Errorf("header %s: %w", headerOrigin, err)
	}
	e.Token = m.Get(headerToken)
	if master := m.Get(headerMaster); master != "" {
		if e.Master, err = subjects.Unescape(master); err != nil {
			return fmt.Errorf("header %s: %w", headerMaster, err)
		}
	}
	return nil
}

func readBody(e *event.Event, m Entry) (err error) {
	data := m.Data
	if m.PointsToObject() {
		p, err := PointerOf(m)
		if err == nil {
			err = p.Check(m.Object)
		}
		data = m.Object
		if err != nil {
			return err
		}
	}
	if m.Get(headerEncoding) == "zstd" {
		if data, err = decompress(data, maxBody); err != nil {
			return fmt.Errorf("decompress the body: %w", err)
		}
	}
	if err := msgpack.Check(data, msgpack.DocumentDepth); err != nil {
		return fmt.Errorf("the body is malformed: %w", err)
	}
	var redacted []byte
	for key, value := range msgpack.Pairs(data) {
		switch {
		case e.Data == nil && msgpack.Is(key, "data"):
			e.Data = value
		case redacted == nil && msgpack.Is(key, "redacted"):
			redacted = value
		case msgpack.Is(key, "rules"):
			e.Rules = int(msgpack.Number(value))
		}
	}
	for path := range msgpack.Items(redacted) {
		e.Redacted = append(e.Redacted, msgpack.Text(path))
	}
	return nil
}

// OccurredOf returns when a message's event occurred, or zero if views set it
// aside. It needs no large body, which an earlier attempt may have deleted.
func OccurredOf(m Entry, dangling bool) time.Time {
	if m.PointsToObject() && !dangling {
		var e event.Event
		if readHeader(&e, m) == nil {
			return e.Occurred
		}
	} else if e := Decode(m); e.Unreadable == "" {
		return e.Occurred
	}
	return time.Time{}
}
