package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// stride is what a client has to send or take in each strideTime of its limits.
const stride = 256 << 10

// pacedReader is a body that must keep coming.
type pacedReader struct {
	io.Reader
	control *http.ResponseController
	within  time.Duration
	left    int
}

func (p *pacedReader) Read(b []byte) (int, error) {
	if p.left <= 0 {
		p.left = stride
		_ = p.control.SetReadDeadline(time.Now().Add(p.within)) // a recorder has none
	}
	n, err := p.Reader.Read(b)
	p.left -= n
	if errors.Is(err, io.EOF) {
		_ = p.control.SetReadDeadline(time.Time{}) // else it would end the request's context
	}
	return n, err
}

// LimitBody bounds the wait for a body that its handler does not read. HTTP/1 has to
// read past it before the answer, which has to be sent within the period too.
func LimitBody(w http.ResponseWriter, r *http.Request, within time.Duration) {
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(within / 2)) // a recorder has none
	}
}

func (r *request) body() io.Reader {
	r.consumed = true
	return &pacedReader{Reader: r.Body, control: http.NewResponseController(r.w), within: r.limits.strideTime}
}

var errTooLarge = fmt.Errorf("%w: the request is larger than the limit of %d MiB", ledger.ErrLimit, ledger.MaxData>>20)

// read returns the body, once there is memory for it. One that does not say its
// length counts as small until it proves not to be.
func (r *request) read() ([]byte, error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, invalid("the body has the Content-Encoding %.40q: send it as it is", encoding)
	} else if r.ContentLength > api.MaxRequest {
		return nil, errTooLarge
	}
	var body bytes.Buffer
	sizes := []int64{r.ContentLength}
	if r.ContentLength < 0 {
		sizes = []int64{smallBody, api.MaxRequest}
	}
	for _, size := range sizes {
		if err := r.admit(size); err != nil {
			return nil, err
		}
		body.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
		if _, err := body.ReadFrom(io.LimitReader(r.body(), size+1-int64(body.Len()))); err != nil {
			return nil, fmt.Errorf("%w: the body was cut short, or came too slowly (%s): send it again", ledger.ErrUnavailable, err.Error())
		} else if int64(body.Len()) <= size {
			return body.Bytes(), nil
		}
	}
	return nil, errTooLarge
}

func (r *request) admit(size int64) error {
	if size <= smallBody {
		return r.hold(r.limits.small, size)
	} else if err := r.queueFor(r.limits.uploads); err != nil { // it may wait for long
		return err
	}
	err := r.hold(r.limits.large, size)
	if err == nil && r.ContentLength >= hugeBody {
		r.limits.makeRoom(r.Context())
	}
	return err
}

// document returns the request's body as checked msgpack.
func (r *request) document() ([]byte, error) {
	doc, err := r.read()
	if err != nil {
		return nil, err
	}
	if strings.Contains(r.Header.Get("Content-Type"), "msgpack") {
		err = msgpack.Check(doc, api.MaxDepth)
	} else {
		doc, err = msgpack.FromMarkedJSON(bytes.TrimPrefix(doc, []byte("\ufeff")), api.MaxDepth)
	}
	switch {
	case errors.Is(err, msgpack.ErrTooDeep):
		return nil, fmt.Errorf("%w: the body is nested deeper than the limit of %d levels", ledger.ErrLimit, ledger.MaxDepth)
	case err != nil:
		return nil, invalid("the body is malformed: %v; send JSON, or msgpack as %s", err, api.Msgpack)
	}
	return doc, nil
}

// respond writes doc in the encoding that the request accepts. It fails only
// before it has written anything.
func (r *request) respond(doc any) error {
	body, err := msgpack.Marshal(doc)
	if err != nil {
		return err
	}
	mediaType := api.Msgpack
	if !r.acceptsMsgpack() {
		mediaType, body = api.JSON, append(msgpack.AppendJSON(nil, body), '\n')
	}
	_, _ = r.begin(mediaType, int64(len(body))).Write(body) // a caller who has left needs no answer
	return nil
}

const unknownLength = -1

// begin returns the writer of an answer's body. The header goes with its first bytes,
// so until then a failure can take its place.
func (r *request) begin(mediaType string, length int64) io.Writer {
	r.w.Header().Set("Content-Type", mediaType)
	if length != unknownLength {
		r.w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	}
	r.w.Header().Set("X-Content-Type-Options", "nosniff")
	return Paced(r.w, r.status, r.limits.strideTime)
}

// Paced returns the writer of a body that its client must keep taking, a stride within
// each period. Only the time in Write counts against that.
func Paced(w http.ResponseWriter, status int, within time.Duration) io.Writer {
	return &pacedWriter{w: w, status: status, within: within}
}

type pacedWriter struct {
	w      http.ResponseWriter
	status int // 0 once it is sent
	within time.Duration
	// These are of the stride under way.
	sent  int
	spent time.Duration
}

func (t *pacedWriter) Write(b []byte) (written int, _ error) {
	if t.status != 0 {
		t.w.WriteHeader(t.status)
		t.status = 0
	}
	for part := range slices.Chunk(b, stride) {
		if t.sent >= stride {
			t.sent, t.spent = 0, 0
		}
		began := time.Now()
		_ = http.NewResponseController(t.w).SetWriteDeadline(began.Add(t.within - t.spent)) // a recorder has none
		n, err := t.w.Write(part)
		written += n
		if err != nil {
			return written, err
		}
		t.sent, t.spent = t.sent+n, t.spent+time.Since(began)
	}
	return written, nil
}

// refuse answers with a failure.
func (r *request) refuse(failure *api.Error) {
	r.release()
	r.status = failure.Status()
	switch r.status {
	case http.StatusUnauthorized:
		r.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusInsufficientStorage:
		r.w.Header().Set("Retry-After", "1")
	}
	// A sender that is cut off in the middle of its body would miss the answer.
	if control := http.NewResponseController(r.w); !r.consumed && r.ContentLength != 0 && r.Header.Get("Expect") == "" {
		_ = control.SetReadDeadline(time.Now().Add(r.limits.strideTime / 2))
		_, _ = io.CopyN(io.Discard, r.Body, api.MaxRequest)
	}
	_ = r.respond(api.Failure{Error: failure}) // strings always encode
}

// into decodes the request's body, whose shape an example shows.
func (r *request) into(doc any, example string) error {
	body, err := r.document()
	if err == nil && (msgpack.KindOf(body) != msgpack.Map || msgpack.Unmarshal(body, doc) != nil) {
		return invalid("the body must be such as %s", example)
	}
	return err
}
