package ledger

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"

	"jobledger/internal/inside"
	"jobledger/internal/pack"
	"jobledger/internal/segment"
	"jobledger/subjects"
)

// This file, decode.go and bodies.go are the stored format, which docs/format.md describes.
const (
	format = 1

	headerFormat   = "Ledger-Format"
	headerID       = "Ledger-Id"
	headerOccurred = "Ledger-Occurred"
	headerOrigin   = "Ledger-Origin"
	headerMaster   = "Ledger-Master"    // or absent
	headerToken    = "Ledger-Token"     // or absent
	headerEncoding = "Ledger-Encoding"  // "zstd", or absent
	headerSeal     = "Ledger-Seal"      // on a pointer
	headerBody     = segment.BodyHeader // "object", or absent

	// Smaller bodies gain too little from compression to pay for its header.
	compressFrom = 400
)

// Neither constructor fails with these options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithLowerEncoderMem(true))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBody), zstd.WithDecodeAllCapLimit(true))
		return d
	})
)

// maxBody leaves room for the salt and the redacted paths.
const maxBody = MaxData + 1<<20

// encode returns the message for r, with its body inline whatever its size.
func encode(ctx context.Context, r Record, redacted []string) (*nats.Msg, error) {
	// The salt makes every digest of the body unguessable, so that erasing it leaves
	// nothing to confirm a guess against.
	var salt [16]byte
	_, _ = rand.Read(salt[:]) // never fails
	fields := [][]byte{pack.FromText("salt"), pack.FromBytes(salt[:])}
	if len(redacted) > 0 {
		paths, _ := ValueOf(redacted) // strings always encode
		fields = append(fields, pack.FromText("redacted"), paths)
	}
	data := pack.MapOf(append(fields, pack.FromText("data"), r.Data)...)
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
	if token := inside.Token(ctx); token != "" {
		msg.Header.Set(headerToken, subjects.Escape(token))
	}
	if len(data) >= compressFrom && mayCompress(data) {
		if small := compressor().EncodeAll(data, nil); len(small) < len(data)-len(data)/8 {
			msg.Data = small
			msg.Header.Set(headerEncoding, "zstd")
		}
	}
	return msg, nil
}

// mayCompress tries samples of a large body first: compressing noise takes
// several times its size, and gains nothing.
func mayCompress(data []byte) bool {
	const samples, size = 16, 64 << 10
	if len(data) < 8*samples*size {
		return true
	}
	gained := 0
	for i := range samples {
		gained += size - len(compressor().EncodeAll(data[i*(len(data)/samples):][:size], nil))
	}
	return gained > samples*size/16
}

// weight returns the most memory that a message's body takes once it is decoded.
func weight(m message) int {
	packed := nats.Header(m.Header).Get(headerEncoding) == "zstd"
	var frame zstd.Header
	switch {
	case m.PointsToObject() && !packed:
		p, _ := pointerOf(m)
		return p.Parts * partSize
	case !packed:
		return len(m.Data)
	case !m.PointsToObject() && frame.Decode(m.Data) == nil && frame.HasFCS:
		return int(min(frame.FrameContentSize, maxBody))
	}
	return maxBody
}
