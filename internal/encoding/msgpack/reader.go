package msgpack

import (
	"errors"
	"io"
)

// A Reader reads a document bit by bit, and holds little more than the value that it returns.
type Reader struct {
	from io.Reader
	// left is how many more bytes will come, or negative if that is not known.
	left   int64
	unread []byte
}

// NewReader returns a reader of so many bytes, or with -1 of any number.
func NewReader(from io.Reader, size int64) *Reader { return &Reader{from: from, left: size} }

// Value returns the next value, which it has checked. Its bytes are never used for another.
func (r *Reader) Value(depth int) ([]byte, error) {
	for {
		rest, err := check(r.unread, depth)
		if err == nil {
			n := len(r.unread) - len(rest)
			value := r.unread[:n:n]
			r.unread = rest
			return value, nil
		} else if !errors.Is(err, errShort) {
			return nil, err
		} else if err := r.more(); err != nil {
			return nil, err
		}
	}
}

// Map reads a map, and calls read for each key. That must read the value.
func (r *Reader) Map(read func(key string) error) error {
	t, rest, err := next(r.unread)
	// The header counts once there is a byte for each key and value.
	for ; errors.Is(err, errShort); t, rest, err = next(r.unread) {
		if err := r.more(); err != nil {
			return err
		}
	}
	if t.kind != Map {
		return errors.New("a map was expected")
	}
	r.unread = rest
	for range t.children / 2 {
		key, err := r.Value(0)
		if err == nil {
			err = read(Text(key))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// more triples what is unread, so that checking a large value again and again stays linear.
func (r *Reader) more() error {
	n := int64(max(2*len(r.unread), 512<<10))
	if r.left >= 0 && r.left < 2*n {
		n = r.left
	}
	grown := make([]byte, int64(len(r.unread))+n)
	had := copy(grown, r.unread)
	got, err := io.ReadFull(r.from, grown[had:])
	r.unread, r.left = grown[:had+got], r.left-int64(got)
	switch {
	case got > 0 && (err == nil || errors.Is(err, io.ErrUnexpectedEOF)):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	}
	return err
}
