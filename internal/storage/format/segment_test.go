package format_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"jobledger/internal/storage/format"
	lt "jobledger/internal/testing/ledgertest"
)

var (
	noon    = time.Date(2026, 1, 1, 12, 0, 0, 5, time.UTC)
	entries = []format.Entry{
		{Seq: 8, Recorded: noon, Subject: "job.J.new", Header: map[string][]string{"A": {"1", ""}, "\xff": {"2"}}, Data: []byte("body")},
		{Seq: 10, Recorded: noon, Subject: "job.J.ret.m", Stub: &format.Stub{Digest: [32]byte{1}, By: 99}},
		{Seq: 11, Recorded: noon, Subject: "x", Data: []byte{}},
	}
)

func sample() []byte {
	var s format.Segment
	s.Add(format.Entry{Seq: 7, Lost: "gone"})
	for _, e := range entries {
		s.Add(e)
	}
	return s.Encode()
}

func all(s *format.Segment) (got []format.Entry) {
	for i := range s.Len() {
		got = append(got, s.At(i))
	}
	return got
}

func TestRoundTrip(t *testing.T) {
	s := lt.Must(format.DecodeSegment(sample()))
	if s.First != 7 || s.Last != 11 || s.Search(9) != 1 || !reflect.DeepEqual(all(s), entries) {
		t.Errorf("%d to %d: %+v", s.First, s.Last, all(s))
	}
	newer := sample()
	newer[len("LEDGERSEG")] = 3
	if _, err := format.DecodeSegment(newer); !errors.Is(err, format.ErrNewer) {
		t.Errorf("a newer format: %v", err)
	}
}

func TestTheHashCoversEveryPart(t *testing.T) {
	seen := map[[32]byte]bool{entries[0].Hash(): true}
	for i, change := range []func(*format.Entry){
		func(e *format.Entry) { e.Seq++ },
		func(e *format.Entry) { e.Recorded = e.Recorded.Add(1) },
		func(e *format.Entry) { e.Subject += "x" },
		func(e *format.Entry) { e.Header = map[string][]string{"A": {"", "1"}, "\xff": {"2"}} },
		func(e *format.Entry) { e.Data = []byte("bodY") },
		func(e *format.Entry) { e.Lost = "gone" },
	} {
		e := entries[0]
		change(&e)
		if seen[e.Hash()] {
			t.Errorf("change %d leaves the hash", i)
		}
		seen[e.Hash()] = true
	}
	stub := entries[0]
	stub.Stub, stub.Header, stub.Data = &format.Stub{Digest: stub.Digest(), By: 9}, nil, nil
	if stub.Hash() != entries[0].Hash() {
		t.Error("a stub has another hash")
	}
}

// The content is fuzzed uncompressed too, or no change would get past zstd's checksum.
func FuzzDecode(f *testing.F) {
	const head = len("LEDGERSEG") + 3
	stored, encoder := sample(), lt.Must(zstd.NewWriter(nil))
	for _, content := range lt.Mutants(lt.Must(lt.Must(zstd.NewReader(nil)).DecodeAll(stored[head:], nil)), 1000) {
		f.Add(stored[:head], content)
	}
	for _, start := range lt.Mutants(stored, 500) {
		f.Add(start, []byte{})
	}
	f.Fuzz(func(t *testing.T, start, content []byte) {
		s, err := format.DecodeSegment(encoder.EncodeAll(content, start[:len(start):len(start)]))
		if err != nil {
			return
		}
		again := format.Segment{First: s.First}
		for _, e := range all(s) {
			again.Add(e)
		}
		again.Last = s.Last
		for i, e := range all(lt.Must(format.DecodeSegment(again.Encode()))) {
			if e.Hash() != s.At(i).Hash() {
				t.Errorf("entry %d changed", e.Seq)
			}
		}
	})
}
