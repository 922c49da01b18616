// Package rowcodec encodes the rows that nearly every event touches. It takes a tenth
// of the time of msgpack by reflection, and stores no names.
package rowcodec

import (
	"encoding/binary"
	"errors"
	"time"
)

// A Record shows a [Coder] each of its fields, always in the same order. The one
// method serves for writing and for reading, so the two cannot disagree.
type Record interface{ Fields(*Coder) }

// A Coder writes the fields that it is shown, or else sets them.
type Coder struct {
	b            []byte
	reading, bad bool
}

// Append appends a record. Equal records give equal bytes.
func Append(dst []byte, r Record) []byte { return new(Coder).Append(dst, r) }

// Append is [Append] without the cost of a new Coder.
func (c *Coder) Append(dst []byte, r Record) []byte {
	*c = Coder{b: dst}
	r.Fields(c)
	return c.b
}

// Read is the inverse of [Append], and is safe on any bytes. It keeps none of them.
func (c *Coder) Read(b []byte, into Record) error {
	*c = Coder{b: b, reading: true}
	into.Fields(c)
	if c.bad || len(c.b) > 0 {
		return errors.New("a row is malformed")
	}
	return nil
}

func (c *Coder) take(n uint64) (taken []byte) {
	if n > uint64(len(c.b)) {
		c.b, c.bad = nil, true
		return nil
	}
	taken, c.b = c.b[:n], c.b[n:]
	return taken
}

// Int is a field that is an integer.
func Int[T ~int | ~int64 | ~uint64](c *Coder, v *T) {
	if !c.reading {
		c.b = binary.AppendVarint(c.b, int64(*v))
		return
	}
	x, n := binary.Varint(c.b)
	*v, c.b, c.bad = T(x), c.b[max(n, 0):], c.bad || n <= 0
}

// Count is a field that is never negative. Up to 127 takes one byte.
func Count(c *Coder, v *int) {
	if !c.reading {
		c.b = binary.AppendUvarint(c.b, uint64(*v))
		return
	}
	x, n := binary.Uvarint(c.b)
	*v, c.b, c.bad = int(x), c.b[max(n, 0):], c.bad || n <= 0 || int(x) < 0
}

// Text is a field that is a string.
func Text[T ~string](c *Coder, v *T) {
	n := uint64(len(*v))
	Int(c, &n)
	if c.reading {
		*v = T(c.take(n))
	} else {
		c.b = append(c.b, *v...)
	}
}

// Bytes is a field of a fixed length.
func Bytes(c *Coder, v []byte) {
	if c.reading {
		copy(v, c.take(uint64(len(v))))
	} else {
		c.b = append(c.b, v...)
	}
}

// Flags is up to 63 fields that are booleans.
func Flags(c *Coder, flags ...*bool) {
	var bits uint64
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	Int(c, &bits)
	for i, flag := range flags {
		*flag = bits>>i&1 == 1
	}
}

var zeroTime = time.Time{}.Unix()

// Time is a field that is an instant. It is read in UTC.
func Time(c *Coder, v *time.Time) {
	seconds, nanos := v.Unix()-zeroTime, int64(v.Nanosecond())
	Int(c, &seconds)
	Int(c, &nanos)
	if c.reading {
		*v = time.Unix(seconds+zeroTime, nanos).UTC()
	}
}

// List is a field that is a slice, of items that each take at least a byte. An
// empty one is read as nil.
func List[T any](c *Coder, v *[]T, item func(*Coder, *T)) {
	n := uint64(len(*v))
	Int(c, &n)
	if c.reading {
		*v, c.bad = nil, c.bad || n > uint64(len(c.b))
		if n > 0 && !c.bad {
			*v = make([]T, n)
		}
	}
	for i := range *v {
		item(c, &(*v)[i])
	}
}

// Optional is a field that is a pointer.
func Optional[T any](c *Coder, v **T, fields func(*Coder, *T)) {
	set := *v != nil
	Flags(c, &set)
	if c.reading {
		*v = nil
		if set {
			*v = new(T)
		}
	}
	if set {
		fields(c, *v)
	}
}

// A Seq is a row that is only the sequence of an event.
type Seq uint64

// Fields implements [Record].
func (s *Seq) Fields(c *Coder) { Int(c, s) }

// Leading returns the sequence that is the first field of a row.
func Leading(row []byte) (seq uint64) {
	Int(&Coder{b: row, reading: true}, &seq)
	return seq
}
