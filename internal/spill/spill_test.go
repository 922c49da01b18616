package spill

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func fill(t *testing.T, s *Store) (parts []Part, wants [][]byte) {
	noise := make([]byte, pieceSize+7)
	_, _ = rand.Read(noise)
	wants = [][]byte{[]byte("held"), bytes.Repeat([]byte("a secret "), pieceSize/4), {}, noise, []byte("last")}
	for _, b := range wants {
		if _, err := s.Write(b); err != nil {
			t.Fatal(err)
		}
		parts = append(parts, s.Cut())
	}
	return parts, wants
}

func check(t *testing.T, s *Store, parts []Part, wants [][]byte) {
	for _, i := range []int{3, 1, 4, 0, 2, 1} {
		if got, err := s.Bytes(parts[i]); err != nil || !bytes.Equal(got, wants[i]) || parts[i].Size != int64(len(got)) {
			t.Errorf("part %d: got %d bytes of %d, %v", i, len(got), len(wants[i]), err)
		}
	}
}

func TestTheFileGivesAllBackAndTellsNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	s := &Store{Room: func(n int) bool { return n < 5 }}
	defer s.Close()
	parts, wants := fill(t, s)
	check(t, s, parts, wants)
	stored, err := io.ReadAll(s.file)
	if names, _ := os.ReadDir(dir); err != nil || len(names) > 0 || len(stored) < pieceSize || bytes.Contains(stored, []byte("secret")) {
		t.Errorf("found %v, and %d bytes, %v", names, len(stored), err)
	}
	if _, err := s.file.WriteAt([]byte{^stored[100]}, 100); err != nil {
		t.Fatal(err)
	} else if _, err := s.Bytes(parts[1]); err == nil {
		t.Error("an altered file was believed")
	}
}

func TestMemoryStandsInForAFileThatCannotBeMade(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	var refusal error
	s := &Store{Room: func(int) bool { return false }, Overflow: func(int) error { return refusal }}
	defer s.Close()
	parts, wants := fill(t, s)
	check(t, s, parts, wants)
	refusal = errors.New("too much")
	if _, err := s.Write([]byte("more")); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
}
