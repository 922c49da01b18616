package format

import "encoding/binary"

// A reader gives zeros once it has met anything bad.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) skip(n int) {
	if n <= 0 {
		r.rest, r.bad = nil, true
		return
	}
	r.rest = r.rest[n:]
}

func (r *reader) unsigned() uint64 {
	v, n := binary.Uvarint(r.rest)
	r.skip(n)
	return v
}

func (r *reader) signed() int64 {
	v, n := binary.Varint(r.rest)
	r.skip(n)
	return v
}

// count reads the number of things that each take at least a byte.
func (r *reader) count() int {
	n := r.unsigned()
	if n > uint64(len(r.rest)) {
		r.skip(0)
		return 0
	}
	return int(n)
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.skip(0)
		return make([]byte, n)
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) text() []byte { return r.take(r.count()) }

// header is the inverse of appendHeader.
func (r *reader) header() (header map[string][]string) {
	for range r.count() {
		if header == nil {
			header = map[string][]string{}
		}
		name := string(r.text())
		var values []string
		for range r.count() {
			values = append(values, string(r.text()))
		}
		header[name] = values
	}
	return header
}
