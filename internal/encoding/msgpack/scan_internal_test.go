package msgpack

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unicode/utf8"
)

// plainCut is cut without its shortcuts. It also tells whether every string is UTF-8.
func plainCut(b []byte) (value []byte, valid bool) {
	rest, valid := b, true
	for left := 1; left > 0; left-- {
		t, after, err := next(rest)
		if err != nil {
			return nil, false
		}
		rest, left, valid = after, left+t.children, valid && (t.kind != Str || utf8.Valid(t.bytes))
	}
	return b[:len(b)-len(rest)], valid
}

func TestShortcutsReadAsTokensDo(t *testing.T) {
	random, whole := rand.New(rand.NewPCG(1, 1)), 0
	for range 50_000 {
		b := make([]byte, random.IntN(40))
		for i := range b {
			b[i] = byte(random.Uint32()) & []byte{0xff, 0xff, 0x83, 0x93, 0xa3, 0x03}[random.IntN(6)]
		}
		want, valid := plainCut(b)
		if got, _ := cut(b); !bytes.Equal(got, want) || (Check(b, 50) == nil) != (want != nil && len(want) == len(b)) {
			t.Fatalf("%x: cut gives %x and Check %v, want %x", b, got, Check(b, 50), want)
		} else if want == nil {
			continue
		}
		whole++
		retyped, err := retypeBrokenText(want)
		if _, mended := plainCut(retyped); err != nil || !mended || bytes.Equal(retyped, want) != valid {
			t.Fatalf("%x is retyped as %x (%v)", want, retyped, err)
		}
	}
	if whole < 10_000 {
		t.Errorf("only %d inputs held a value", whole)
	}
}
