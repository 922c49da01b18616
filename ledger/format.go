package ledger

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/oklog/ulid/v2"

	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/internal/streams"
	"jobledger/subjects"
)

// This file and bodies.go are the stored format, which docs/format.md describes.
const (
	format = 1

	headerFormat   = "Ledger-Format"
	headerID       = "Ledger-Id"
	headerOccurred = "Ledger-Occurred"
	headerOrigin   = "Ledger-Origin"
	headerMaster   = "Ledger-Master"   // or absent
	headerEncoding = "Ledger-Encoding" // "zstd", or absent
	headerBody     = "Ledger-Body"     // "object", or absent

	// Smaller bodies gain too little from compression to pay for its header.
	compressFrom = 400
)

// body is a message's content. The salt makes every digest of it unguessable,
// so that erasing a body leaves nothing to confirm a guess against.
type body struct {
	Salt     []byte   `json:"salt"`
	Redacted []string `json:"redacted,omitempty"`
	Data     Value    `json:"data"`
}

// Neither constructor fails with these options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil)
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBody))
		return d
	})
)

// maxBody leaves room for the salt and the redacted paths.
const maxBody = MaxData + 1<<20

// encode returns the message for r, with its body inline whatever its size.
func encode(r Record, redacted []string) (*nats.Msg, error) {
	b := body{Salt: make([]byte, 16), Redacted: redacted, Data: r.Data}
	_, _ = rand.Read(b.Salt) // never fails
	data, err := ValueOf(b)
	if err != nil {
		return nil, err
	}
	if len(data) > maxBody {
		return nil, fmt.Errorf("%w: the body has %d bytes and the limit is %d MiB", ErrLimit, len(data), MaxData>>20)
	}
	msg := &nats.Msg{Data: data, Header: nats.Header{
		headerFormat:   {strconv.Itoa(format)},
		headerID:       {ulid.MustNew(ulid.Now(), rand.Reader).String()},
		headerOccurred: {r.Occurred.UTC().Format(time.RFC3339Nano)},
		headerOrigin:   {subjects.Escape(r.Origin)},
	}}
	if r.Master != "" {
		msg.Header.Set(headerMaster, subjects.Escape(r.Master))
	}
	if len(data) >= compressFrom {
		if small := compressor().EncodeAll(data, nil); len(small) < len(data)-len(data)/8 {
			msg.Data = small
			msg.Header.Set(headerEncoding, "zstd")
		}
	}
	return msg, nil
}

// decode returns the event in a stored message. Bytes that make no sense give
// an unreadable event, the same for every reader. An error means that the
// reader itself must try again or be upgraded.
func (l *Log) decode(ctx context.Context, m *jetstream.RawStreamMsg) (Event, error) {
	e := Event{Seq: m.Sequence, ID: derivedID(m), Subject: m.Subject, Recorded: m.Time.UTC()}
	e.Occurred = e.Recorded
	s, err := subjects.Parse(m.Subject)
	e.Kind, e.JID, e.Minion = s.Kind, s.JID, s.Minion
	switch version := m.Header.Get(headerFormat); {
	case version != "" && version != strconv.Itoa(format):
		err = l.otherFormat(ctx, version)
	case err != nil:
	case version == "":
		err = e.fillDirect(m.Data)
	default:
		err = l.fill(ctx, &e, m)
	}
	if err == nil {
		err = e.check()
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return Event{}, ctx.Err()
	case errors.Is(err, ErrUnavailable), errors.Is(err, ErrNewerFormat):
		return Event{}, fmt.Errorf("event %d: %w", m.Sequence, err)
	default:
		e.Kind, e.Data, e.Occurred, e.Unreadable = "", nil, e.Recorded, err.Error()
	}
	return e, nil
}

// derivedID is the id of a message that brought none.
func derivedID(m *jetstream.RawStreamMsg) string {
	var id ulid.ULID
	_ = id.SetTime(ulid.Timestamp(m.Time)) // good until the year 10889
	binary.BigEndian.PutUint64(id[8:], m.Sequence)
	return id.String()
}

func (e *Event) fillDirect(text []byte) (err error) {
	e.Direct = true
	if e.Data, err = pack.FromJSON(bytes.TrimPrefix(text, []byte("\ufeff")), MaxDepth+1); err != nil {
		return err
	}
	if at, ok := payload.Stamp(e.Data); ok {
		e.Occurred = at
	}
	return nil
}

func (l *Log) fill(ctx context.Context, e *Event, m *jetstream.RawStreamMsg) error {
	id, err := ulid.ParseStrict(m.Header.Get(headerID))
	if err != nil {
		return fmt.Errorf("header %s: %w", headerID, err)
	}
	e.ID = id.String()
	if e.Occurred, err = time.Parse(time.RFC3339Nano, m.Header.Get(headerOccurred)); err != nil {
		return fmt.Errorf("header %s is not a time", headerOccurred)
	}
	e.Occurred = e.Occurred.UTC()
	if e.Origin, err = subjects.Unescape(m.Header.Get(headerOrigin)); err != nil {
		return fmt.Errorf("header %s: %w", headerOrigin, err)
	}
	if master := m.Header.Get(headerMaster); master != "" {
		if e.Master, err = subjects.Unescape(master); err != nil {
			return fmt.Errorf("header %s: %w", headerMaster, err)
		}
	}

	data := m.Data
	if m.Header.Get(headerBody) == "object" {
		if data, err = l.bodies.get(ctx, e.home().String(), data); err != nil {
			return err
		}
	}
	if m.Header.Get(headerEncoding) == "zstd" {
		if data, err = decompressor().DecodeAll(data, nil); err != nil {
			return fmt.Errorf("decompress the body: %w", err)
		}
	}
	if err := pack.Check(data, documentDepth); err != nil {
		return fmt.Errorf("the body is malformed: %w", err)
	}
	e.Data = pack.Get(data, "data")
	for path := range pack.Items(pack.Get(data, "redacted")) {
		e.Redacted = append(e.Redacted, pack.Text(path))
	}
	return nil
}

// otherFormat believes a newer format only if the stream declares it too.
// Else any publisher could stop every view with one header.
func (l *Log) otherFormat(ctx context.Context, version string) error {
	info, err := streams.Info(ctx, l.js, streamName)
	if err != nil {
		return unavailable(ctx, "read the stream's format", err)
	}
	if err := checkFormat(info); err != nil {
		return err
	}
	return fmt.Errorf("it claims format %.20q, which no ledger on this stream writes", version)
}
