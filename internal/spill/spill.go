// Package spill keeps the parts of a document that may be too large for memory, so that they can
// be collected in one order and written in another.
package spill

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/s2"
)

// pieceSize bounds what is compressed at once, and so the memory for copying from the file.
const pieceSize = 256 << 10

// A Store holds bytes in memory while there is room, and then moves all to a temporary file. The
// file has no name, and its key is only in memory, so no result outlasts the store on disk.
type Store struct {
	// Room reports whether so many more bytes may stay in memory. After its first no, it is not asked again.
	Room func(n int) bool
	// BeforeFile, if set, is asked before the file is made, and Moved is told once memory is free.
	BeforeFile func() error
	Moved      func()
	// Overflow, if set, is asked for the bytes that stay in memory because the file has failed.
	Overflow func(n int) error

	held          []*piece
	failure       error
	file          *os.File
	sealer        cipher.AEAD
	end           int64
	plain, packed []byte
	open          Part
}

// A Part is some bytes in a store.
type Part struct {
	pieces []*piece
	Size   int64
}

// A piece is either held, or has a place in the file.
type piece struct {
	held   []byte
	offset int64
	length int
}

// Write adds to the part that [Store.Cut] will return.
func (s *Store) Write(b []byte) (written int, _ error) {
	for chunk := range slices.Chunk(b, pieceSize) {
		p, err := s.put(chunk)
		if err != nil {
			return written, err
		}
		s.open.pieces, s.open.Size, written = append(s.open.pieces, p), s.open.Size+int64(len(chunk)), written+len(chunk)
	}
	return written, nil
}

// Cut returns what was written since the last cut.
func (s *Store) Cut() (p Part) {
	p, s.open = s.open, Part{}
	return p
}

// Forget tells the store that its parts so far are no longer needed.
func (s *Store) Forget() { s.held = nil }

// Held returns a part that is b itself, which must not change afterwards.
func Held(b []byte) Part { return Part{[]*piece{{held: b}}, int64(len(b))} }

func (s *Store) put(b []byte) (*piece, error) {
	if s.file == nil && s.failure == nil {
		if s.Room(len(b)) {
			s.held = append(s.held, &piece{held: bytes.Clone(b)})
			return s.held[len(s.held)-1], nil
		} else if err := s.move(); err != nil {
			return nil, err
		}
	}
	p := &piece{held: b}
	if s.store(p) {
		return p, nil
	}
	if s.Overflow != nil {
		if err := s.Overflow(len(b)); err != nil {
			return nil, fmt.Errorf("%w; it has no temporary file for it (%s)", err, s.failure.Error())
		}
	}
	return &piece{held: bytes.Clone(b)}, nil
}

// move leaves the memory to the documents that fit in it.
func (s *Store) move() error {
	if s.BeforeFile != nil {
		if err := s.BeforeFile(); err != nil {
			return err
		}
	}
	s.failure = s.create()
	for _, p := range s.held {
		s.store(p)
	}
	s.held = nil
	if s.failure == nil && s.Moved != nil {
		s.Moved()
	}
	return nil
}

// store moves a piece to the file, unless that has failed.
func (s *Store) store(p *piece) bool {
	if s.failure != nil {
		return false
	}
	s.plain = s2.Encode(s.plain[:cap(s.plain)], p.held)
	s.packed = s.sealer.Seal(s.packed[:0], nil, s.plain, nil)
	_, s.failure = s.file.WriteAt(s.packed, s.end)
	if s.failure == nil {
		*p = piece{offset: s.end, length: len(s.packed)}
		s.end += int64(p.length)
	}
	return s.failure == nil
}

func (s *Store) create() (err error) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // never fails, and neither do the ciphers with such a key
	block, _ := aes.NewCipher(key)
	s.sealer, _ = cipher.NewGCMWithRandomNonce(block)
	if s.file, err = os.CreateTemp("", "ledger-answer-"); err != nil {
		return err
	}
	return os.Remove(s.file.Name())
}

// Copy writes a part to w.
func (s *Store) Copy(w io.Writer, part Part) error {
	for _, p := range part.pieces {
		b, err := s.get(p)
		if err == nil {
			_, err = w.Write(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Bytes returns a part, which must not be changed.
func (s *Store) Bytes(part Part) ([]byte, error) {
	if len(part.pieces) == 1 && part.pieces[0].held != nil {
		return part.pieces[0].held, nil
	}
	whole := bytes.NewBuffer(make([]byte, 0, part.Size))
	err := s.Copy(whole, part)
	return whole.Bytes(), err
}

// get returns bytes that are valid until the next call.
func (s *Store) get(p *piece) ([]byte, error) {
	if p.held != nil {
		return p.held, nil
	}
	s.packed = slices.Grow(s.packed[:0], p.length)[:p.length]
	_, err := s.file.ReadAt(s.packed, p.offset)
	if err == nil {
		s.packed, err = s.sealer.Open(s.packed[:0], nil, s.packed, nil)
	}
	if err == nil {
		s.plain, err = s2.Decode(s.plain[:cap(s.plain)], s.packed)
	}
	if err != nil {
		return nil, fmt.Errorf("read an answer back from its temporary file: %w", err)
	}
	return s.plain, nil
}

// Close gives the file's room back.
func (s *Store) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed
	}
}
