package rowcodec_test

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"jobledger/internal/storage/rows/rowcodec"
)

type record struct {
	Count int
	Seq   uint64
	Name  string
	Hash  [4]byte
	A, B  bool
	At    time.Time
	Names []string
	More  *int
}

func (r *record) Fields(c *rowcodec.Coder) {
	rowcodec.Int(c, &r.Count)
	rowcodec.Int(c, &r.Seq)
	rowcodec.Text(c, &r.Name)
	rowcodec.Bytes(c, r.Hash[:])
	rowcodec.Flags(c, &r.A, &r.B)
	rowcodec.Time(c, &r.At)
	rowcodec.List(c, &r.Names, rowcodec.Text)
	rowcodec.Optional(c, &r.More, rowcodec.Int)
}

func TestARecordReadsBackAndNoPartOfOneDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(label string) (r record) {
			r = rapid.Make[record]().Draw(t, label)
			if len(r.Names) == 0 {
				r.Names = nil
			}
			r.At = (time.Time{})
			if r.A {
				r.At = time.Unix(rapid.Int64Range(-1<<36, 1<<38).Draw(t, "seconds"), int64(r.Count)%1e9).UTC()
			}
			return r
		}
		written, read := draw("written"), draw("overwritten")
		b := rowcodec.Append(nil, &written)
		if err := new(rowcodec.Coder).Read(b, &read); err != nil || !reflect.DeepEqual(read, written) {
			t.Fatalf("read %+v, %v", read, err)
		}
		for n := range b {
			if new(rowcodec.Coder).Read(b[:n], &read) == nil {
				t.Fatalf("%d of %d bytes were enough", n, len(b))
			}
		}
		if new(rowcodec.Coder).Read(append(b, 0), &read) == nil {
			t.Fatal("a byte too many was accepted")
		}
	})
}
