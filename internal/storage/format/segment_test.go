package format_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"strings"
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
		{Seq: 12, Recorded: noon, Subject: "job.20260101.ret.web01", Data: run, Replaces: &format.Replaced{Digest: [32]byte{2}, By: 98}},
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
	if s.First != 7 || s.Last != 12 || s.Search(9) != 1 || !reflect.DeepEqual(all(s), entries) {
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

// parts returns the start of a stored segment, and what it has compressed.
func parts(stored []byte) (start []byte, contents [][]byte) {
	const head = len("LEDGERSEG") + 3
	decoder := lt.Must(zstd.NewReader(nil))
	defer decoder.Close()
	for rest := stored[head:]; len(rest) > 0; {
		size, n := binary.Uvarint(rest)
		contents, rest = append(contents, lt.Must(decoder.DecodeAll(rest[n:][:size], nil))), rest[n:][size:]
	}
	return stored[:head:head], contents
}

// checkReadable fails unless whatever decodes can be read, and stored again.
func checkReadable(t *testing.T, stored []byte) {
	s, err := format.DecodeSegment(stored)
	if err != nil {
		return
	}
	again := format.Segment{First: s.First}
	for _, e := range all(s) {
		again.Add(e)
	}
	again.Last = s.Last
	if !reflect.DeepEqual(all(lt.Must(format.DecodeSegment(again.Encode()))), all(s)) {
		t.Error("the entries have changed")
	}
}

// The columns are fuzzed uncompressed, or no change would get past zstd's checksum.
func FuzzDecode(f *testing.F) {
	start, contents := parts(sample())
	for i, content := range contents {
		for _, mutant := range lt.Mutants(content, 60) {
			f.Add(start, uint8(i), mutant)
		}
	}
	for _, mutant := range lt.Mutants(sample(), 200) {
		f.Add(mutant, uint8(0), contents[0])
	}
	encoder := lt.Must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)))
	f.Fuzz(func(t *testing.T, stored []byte, column uint8, mutant []byte) {
		checkReadable(t, stored)
		stored = slices.Clone(stored)
		for i, content := range contents {
			if i == int(column)%len(contents) {
				content = mutant
			}
			frame := encoder.EncodeAll(content, nil)
			stored = append(binary.AppendUvarint(stored, uint64(len(frame))), frame...)
		}
		checkReadable(t, stored)
	})
}

func FuzzDecodeFormat1(f *testing.F) {
	const start = "LEDGERSEG\x01\x07\x09"
	content := []byte("\x00\x02\x03job\x00\x01\x01A\x01\x011\x04body" + "\x02\x04\x01x\x63\x20" + strings.Repeat("d", 32) + "\x06")
	encoder := lt.Must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)))
	want := []format.Entry{
		{Seq: 7, Recorded: time.Unix(0, 1).UTC(), Subject: "job", Header: map[string][]string{"A": {"1"}}, Data: []byte("body")},
		{Seq: 9, Recorded: time.Unix(0, 2).UTC(), Subject: "x", Stub: &format.Stub{Digest: [32]byte(bytes.Repeat([]byte("d"), 32)), By: 99, Occurred: time.UnixMicro(3).UTC()}},
	}
	if s := lt.Must(format.DecodeSegment(encoder.EncodeAll(content, []byte(start)))); s.Fill() != 0 || !reflect.DeepEqual(all(s), want) {
		f.Fatalf("%+v", all(s))
	}
	for _, mutant := range lt.Mutants(content, 300) {
		f.Add(mutant)
	}
	f.Fuzz(func(t *testing.T, content []byte) { checkReadable(t, encoder.EncodeAll(content, []byte(start))) })
}
