package msgpack

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestAWriterGivesTheBytesOfTheWhole(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", stretch-4) + "é€\"\n\u202e€"
	text, broken := FromText(long), appendText(nil, Str, long+"\xff")
	for i, value := range [][]byte{
		nil, text, FromText("x" + long), broken, FromBytes([]byte(long + "1")), List(text, FromBool(true), MapOf()),
		MapOf(FromText("a"), text, FromText(""), List(broken)), MapOf(FromText("a"), text, FromBool(true), text), MapOf(FromText("$bytes"), text),
	} {
		for _, id := range []string{"web", "\xff"} {
			whole, err := Marshal(map[string]any{"first": 1, "minions": Sorted[string, Value]{"db": FromBool(true), id: value}, "rest": true})
			if err != nil {
				t.Fatal(err)
			}
			for asJSON, want := range map[bool][]byte{false: whole, true: append(AppendJSON(nil, whole), '\n')} {
				var got bytes.Buffer
				w := Writer{To: &got, JSON: asJSON}
				err := w.Document(Set(whole, "minions", []byte{Nil}), "minions", []string{"db", id}, func(key string) error {
					w.Value(map[string][]byte{"db": FromBool(true), id: value}[key])
					return nil
				})
				if err != nil || !bytes.Equal(got.Bytes(), want) {
					t.Errorf("value %d under %q, JSON %t: got %.80q, %v", i, id, asJSON, got.Bytes(), err)
				}
			}
		}
	}
}

func TestAReaderTellsADocumentThatBreaksOff(t *testing.T) {
	t.Parallel()
	large := FromBytes(make([]byte, 2<<20))
	doc := MapOf(FromText("a"), FromText("small"), FromText("b"), large, FromText("c"), List(FromText("end")))
	for _, told := range []int64{-1, int64(len(doc))} {
		for _, n := range []int{0, 1, 3, 9, 600 << 10, len(doc) - 1, len(doc)} {
			in, entries := NewReader(bytes.NewReader(doc[:n]), told), [][]byte{}
			err := in.Map(func(key string) error {
				value, err := in.Value(MaxDepth)
				entries = append(entries, FromText(key), value)
				return err
			})
			if n < len(doc) && !errors.Is(err, io.ErrUnexpectedEOF) || n == len(doc) && (err != nil || !bytes.Equal(MapOf(entries...), doc)) {
				t.Errorf("%d bytes of %d: got %v", n, told, err)
			}
		}
	}
}

func TestABrokenByteIsFoundAnywhereInAText(t *testing.T) {
	t.Parallel()
	after := FromText("what follows is no part of it")
	for size := 1; size < 50; size++ {
		for at := range size {
			broken := strings.Repeat("a", at) + "\xff" + strings.Repeat("a", size-at-1)
			if got, err := retypeBrokenText(List(appendText(nil, Str, broken), after)); err != nil || !bytes.Equal(got, List(FromBytes([]byte(broken)), after)) {
				t.Fatalf("%q: got %q, %v", broken, got, err)
			}
		}
	}
}
