package format

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/oklog/ulid/v2"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/errs"
	"jobledger/internal/event"
	"jobledger/subjects"
)

// Version is the format of the messages that this ledger writes.
const Version = 1

// The headers of a message.
const (
	HeaderFormat   = "Ledger-Format"
	HeaderID       = "Ledger-Id"
	headerOccurred = "Ledger-Occurred"
	headerOrigin   = "Ledger-Origin"
	headerMaster   = "Ledger-Master"   // or absent
	headerToken    = "Ledger-Token"    // or absent
	headerEncoding = "Ledger-Encoding" // "zstd", or absent
	HeaderSeal     = "Ledger-Seal"     // on a pointer

	// Smaller bodies gain too little from compression to pay for its header.
	compressFrom = 400
)

// maxBody leaves room for the salt and the redacted paths.
const maxBody = event.MaxData + 1<<20

// Masking says what was taken from a record's data: at which Paths, and by which version of the default Rules.
type Masking struct {
	Paths []string
	Rules int
}

// Encode returns the message for r, with its body inline whatever its size.
func Encode(ctx context.Context, r event.Record, masked Masking) (Entry, error) {
	msg := Entry{Header: map[string][]string{
		HeaderFormat:   {strconv.Itoa(Version)},
		HeaderID:       {ulid.MustNew(ulid.Now(), rand.Reader).String()},
		headerOccurred: {r.Occurred.UTC().Format(time.RFC3339Nano)},
		headerOrigin:   {subjects.Escape(r.Origin)},
	}}
	if r.Master != "" {
		msg.Header[headerMaster] = []string{subjects.Escape(r.Master)}
	}
	if token := event.Token(ctx); token != "" {
		msg.Header[headerToken] = []string{subjects.Escape(token)}
	}
	return withBody(msg, r.Data, masked)
}

// Replace returns a message with other data in place of a readable one's. If that
// points to its body, the caller must store the new one, and point to it.
func Replace(m Entry, data []byte, masked Masking) (_ Entry, err error) {
	if m.Get(HeaderFormat) == "" {
		m.Data = msgpack.AppendJSON(nil, data)
		return m, nil
	}
	m.Header, m.Object = maps.Clone(m.Header), nil
	delete(m.Header, headerEncoding)
	m, err = withBody(m, data, masked)
	return Inflate(m), err
}

// withBody changes the message's own Header.
func withBody(msg Entry, data []byte, masked Masking) (Entry, error) {
	// The salt makes every digest of the body unguessable, so that erasing it leaves
	// nothing to confirm a guess against.
	var salt [16]byte
	_, _ = rand.Read(salt[:]) // never fails
	fields := [][]byte{msgpack.FromText("salt"), msgpack.FromBytes(salt[:])}
	if masked.Rules != 0 {
		rules, _ := msgpack.Marshal(masked.Rules) // always encodes
		fields = append(fields, msgpack.FromText("rules"), rules)
	}
	if len(masked.Paths) > 0 {
		paths, _ := msgpack.Marshal(masked.Paths) // strings always encode
		fields = append(fields, msgpack.FromText("redacted"), paths)
	}
	body := msgpack.MapOf(append(fields, msgpack.FromText("data"), data)...)
	if len(body) > maxBody {
		return Entry{}, fmt.Errorf("%w: the body has %d bytes and the limit is %d MiB", errs.ErrLimit, len(body), event.MaxData>>20)
	}
	msg.Data = body
	if len(body) >= compressFrom && mayCompress(body) {
		if small := compressor().EncodeAll(body, nil); len(small) < len(body)-len(body)/8 {
			msg.Data = small
			msg.Header[headerEncoding] = []string{"zstd"}
		}
	}
	return msg, nil
}

// Sound reports whether a body starts as one of its kind does. NATS's checksum covers
// a message's bytes, but not the lengths that divide them into subject, headers and body.
func Sound(m Entry) bool {
	if len(m.Data) == 0 && m.Header["Status"] != nil {
		return true // nats.go takes it for the server's, so no poll could get it
	} else if m.Get(HeaderFormat) == "" {
		return len(m.Data) == 0 || m.Data[0] == '{'
	}
	const zstdMagic, plain, pointer = "\x28\xb5\x2f\xfd", "\xa4salt", "\xa4name"
	return bytes.HasPrefix(m.Data, []byte(zstdMagic)) ||
		len(m.Data) > 0 && (bytes.HasPrefix(m.Data[1:], []byte(plain)) || bytes.HasPrefix(m.Data[1:], []byte(pointer)))
}
