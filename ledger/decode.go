package ledger

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"

	"jobledger/internal/objects"
	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/internal/segment"
	"jobledger/subjects"
)

// Decode returns the event in a message, whose Object must be set if it points
// to one. Bytes that make no sense give an unreadable event, the same for
// every reader. Like [Log.Inside], it can be called only within this module.
func Decode(m segment.Entry) Event {
	e := Event{Seq: m.Seq, Subject: m.Subject, Recorded: m.Recorded, Hash: m.Hash()}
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
	e.Kind = s.Kind
	switch version := nats.Header(m.Header).Get(headerFormat); {
	case version != "" && version != strconv.Itoa(format):
		err = fmt.Errorf("it claims format %.20q, which no ledger on this stream writes", version)
	case err != nil:
	case version == "":
		err = e.readDirect(m.Data)
	default:
		if err = e.readHeader(m); err == nil {
			err = e.readBody(m)
		}
	}
	if err == nil {
		err = e.check()
	}
	if e.ID == "" {
		e.ID = derivedID(m)
	}
	if err != nil {
		e.Kind, e.Data, e.Occurred, e.Unreadable = "", nil, e.Recorded, err.Error()
	}
	return e
}

// decode is [Decode] with what only the log can tell. An error means that the
// reader must try again or be upgraded.
func (l *Log) decode(ctx context.Context, m message) (Event, error) {
	version := nats.Header(m.Header).Get(headerFormat)
	var err error
	switch {
	case version != "" && version != strconv.Itoa(format) && l.backup == nil:
		// A newer format counts only if the stream declares it too. Else any
		// publisher could stop every view with one header.
		_, err = l.info(ctx)
	case version != "" && m.PointsToObject():
		if m.Object, err = (insider{l}).Body(ctx, m); objects.Missing(err) {
			return l.withoutBody(ctx, m, err)
		} else if errors.Is(err, ErrInvalid) {
			err = nil // Decode says so
		}
	}
	if err != nil {
		return Event{}, fmt.Errorf("event %d: %w", m.Seq, err)
	}
	return Decode(m), nil
}

// withoutBody returns an event whose large body is gone: as a stub if a removal
// has taken that since the message was read, as unreadable if it never had one, and else as lost.
func (l *Log) withoutBody(ctx context.Context, m message, cause error) (Event, error) {
	e := Decode(m)
	past, err := l.past(ctx, l.archive.Manifest, e.JID)
	if err != nil {
		return Event{}, err
	}
	hollow, err := l.hollow(ctx, m)
	switch {
	case err != nil:
		return Event{}, err
	case past.RemovedBy != 0:
		m.Stub = &segment.Stub{Digest: m.Digest(), By: past.RemovedBy, Occurred: occurredOf(m, hollow)}
		return Decode(m), nil
	case !errors.Is(cause, ErrDamaged):
		return Event{}, fmt.Errorf("event %d: %w", m.Seq, cause)
	case hollow:
		e.Unreadable = "it points to a body that is not this event's"
		return e, nil
	}
	e.Unreadable, e.Lost = cause.Error(), true
	l.met(fmt.Errorf("event %d: %w", m.Seq, cause))
	return e, nil
}

// derivedID is the id of a message that brought none.
func derivedID(m message) string {
	var id ulid.ULID
	_ = id.SetTime(ulid.Timestamp(m.Recorded)) // good until the year 10889
	binary.BigEndian.PutUint64(id[8:], m.Seq)
	return id.String()
}

func (e *Event) readDirect(text []byte) (err error) {
	e.Direct = true
	if e.Data, err = pack.FromJSON(bytes.TrimPrefix(text, []byte("\ufeff")), MaxDepth+1); err != nil {
		return err
	}
	if at, ok := payload.Stamp(e.Data); ok {
		e.Occurred = at
	}
	return nil
}

func (e *Event) readHeader(m message) error {
	header := nats.Header(m.Header)
	id, err := ulid.ParseStrict(header.Get(headerID))
	if err != nil {
		return fmt.Errorf("header %s: %w", headerID, err)
	}
	e.ID = id.String()
	if e.Occurred, err = time.Parse(time.RFC3339Nano, header.Get(headerOccurred)); err != nil {
		return fmt.Errorf("header %s is not a time", headerOccurred)
	}
	e.Occurred = e.Occurred.UTC()
	if e.Origin, err = subjects.Unescape(header.Get(headerOrigin)); err != nil {
		return fmt.Errorf("header %s: %w", headerOrigin, err)
	}
	e.Token = header.Get(headerToken)
	if master := header.Get(headerMaster); master != "" {
		if e.Master, err = subjects.Unescape(master); err != nil {
			return fmt.Errorf("header %s: %w", headerMaster, err)
		}
	}
	return nil
}

func (e *Event) readBody(m message) (err error) {
	data := m.Data
	if m.PointsToObject() {
		p, err := pointerOf(m)
		if err == nil {
			err = p.check(m.Object)
		}
		if data = m.Object; err != nil {
			return err
		}
	}
	if nats.Header(m.Header).Get(headerEncoding) == "zstd" {
		if data, err = decompress(data, maxBody); err != nil {
			return fmt.Errorf("decompress the body: %w", err)
		}
	}
	if err := pack.Check(data, documentDepth); err != nil {
		return fmt.Errorf("the body is malformed: %w", err)
	}
	var redacted []byte
	for key, value := range pack.Pairs(data) {
		if e.Data == nil && pack.Is(key, "data") {
			e.Data = value
		} else if redacted == nil && pack.Is(key, "redacted") {
			redacted = value
		}
	}
	for path := range pack.Items(redacted) {
		e.Redacted = append(e.Redacted, pack.Text(path))
	}
	return nil
}
