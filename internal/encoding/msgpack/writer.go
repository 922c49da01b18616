package msgpack

import (
	"encoding/base64"
	"io"
	"iter"
	"slices"
	"unicode/utf8"
)

// stretch is the most that a [Writer] converts at once. It is a multiple of 3, as base64 needs.
const stretch = 48 << 10

// A Writer writes a document bit by bit, and makes no copy of a large value. The bytes are those of
// [Marshal], or of [AppendJSON]. It writes nothing more after its first error.
type Writer struct {
	To   io.Writer
	JSON bool
	Err  error

	scratch []byte
}

func (w *Writer) put(b []byte) {
	if w.Err == nil {
		_, w.Err = w.To.Write(b)
	}
}

func (w *Writer) text(s string) {
	if s == "" {
		return
	}
	w.scratch = append(w.scratch[:0], s...)
	w.put(w.scratch)
}

// Value writes a checked value. An absent one is null.
func (w *Writer) Value(b []byte) {
	if w.Err != nil {
		return
	} else if !w.JSON {
		b, w.Err = retypeBrokenText(Value(b).orNull())
		w.put(b)
		return
	}
	switch t := first(b); {
	case len(b) <= stretch || t.kind == Ext:
		w.scratch = AppendJSON(w.scratch[:0], b)
		w.put(w.scratch)
	case t.kind == Map:
		w.Replacing(b, "", nil)
	case t.kind == Array:
		before := "["
		for item := range Items(b) {
			w.text(before)
			w.Value(item)
			before = ","
		}
		w.text("]")
	case t.kind == Str && utf8.Valid(t.bytes):
		w.quoted(t.bytes)
	default:
		w.text(`{"$bytes":"`)
		for part := range slices.Chunk(t.bytes, stretch) {
			w.scratch = base64.StdEncoding.AppendEncode(w.scratch[:0], part)
			w.put(w.scratch)
		}
		w.text(`"}`)
	}
}

func (w *Writer) quoted(s []byte) {
	w.text(`"`)
	for len(s) > 0 {
		n := min(len(s), stretch)
		for n < len(s) && !utf8.RuneStart(s[n]) {
			n++
		}
		w.scratch = appendQuoted(w.scratch[:0], s[:n])
		w.put(w.scratch[1 : len(w.scratch)-1])
		s = s[n:]
	}
	w.text(`"`)
}

// Replacing writes a map, and has write, unless that is nil, give the value of one key.
func (w *Writer) Replacing(b []byte, key string, write func()) {
	keys := func(yield func([]byte) bool) {
		for k := range Pairs(b) {
			if !yield(k) {
				return
			}
		}
	}
	_, rest, _ := next(b)
	w.entries(Len(b), keys, func(k []byte) {
		var value []byte
		value, rest = cut(rest[len(k):])
		if write != nil && Is(k, key) {
			write()
		} else {
			w.Value(value)
		}
	})
}

// Only writes what [Only] returns.
func (w *Writer) Only(b []byte, keys ...string) {
	kept, values := make([][]byte, 0, len(keys)), make([][]byte, 0, len(keys))
	for key, value := range Pairs(b) {
		if slices.Contains(keys, Text(key)) {
			kept, values = append(kept, key), append(values, value)
		}
	}
	w.entries(len(kept), slices.Values(kept), func([]byte) {
		w.Value(values[0])
		values = values[1:]
	})
}

// Document writes the map b with another map in place of one field, which has these keys and the
// values that write gives. In JSON it ends the line. It returns the first error.
func (w *Writer) Document(b []byte, field string, keys []string, write func(key string) error) error {
	encoded := func(yield func([]byte) bool) {
		for _, key := range keys {
			if !yield(FromText(key)) {
				return
			}
		}
	}
	w.Replacing(b, field, func() {
		w.entries(len(keys), encoded, func(key []byte) {
			if err := write(Text(key)); w.Err == nil {
				w.Err = err
			}
		})
	})
	if w.JSON {
		w.text("\n")
	}
	return w.Err
}

func (w *Writer) entries(n int, keys iter.Seq[[]byte], write func(key []byte)) {
	form := &mapForm{open: string(appendHeader(nil, Map, n))}
	if w.JSON {
		form = objectForm
		for key := range keys {
			if !isPlainKey(key) {
				form = pairsForm
			}
		}
	}
	w.text(form.open)
	before := form.before
	for key := range keys {
		if w.Err != nil {
			return
		}
		w.text(before)
		w.Value(key)
		w.text(form.between)
		write(key)
		w.text(form.after)
		before = form.next
	}
	w.text(form.end)
}
