package format

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/errs"
	"jobledger/subjects"
)

// PartSize is the size of the objects that hold a body which is too big for a message.
const PartSize = 8 << 20

// A Pointer stands in the message for a body in the store.
type Pointer struct {
	Name   string `json:"name"`
	Parts  int    `json:"parts"`
	SHA256 []byte `json:"sha256"`
}

// Part names one object of the body.
func (p Pointer) Part(i int) string { return fmt.Sprintf("body/%s/%d", p.Name, i) }

var errPointer = errors.New("the pointer to its body is malformed")

// PointerOf reads the pointer in a message that [Entry.PointsToObject].
func PointerOf(m Entry) (p Pointer, _ error) {
	if err := msgpack.Value(m.Data).Decode(&p); err != nil || len(p.Name) > 64 || p.Parts < 1 || p.Parts > maxBody/PartSize+1 {
		return Pointer{}, errPointer
	}
	return p, nil
}

// Check fails with [errs.ErrMissingOrAltered] unless body is the one that p points to.
func (p Pointer) Check(body []byte) error {
	if sum := sha256.Sum256(body); !bytes.Equal(sum[:], p.SHA256) {
		return fmt.Errorf("its body is %w: it does not match its digest", errs.ErrMissingOrAltered)
	}
	return nil
}

// OwnerOf returns what a message's objects are described as: its home subject.
func OwnerOf(m Entry) string {
	s, _ := subjects.Parse(m.Subject)
	return subjects.Subject{Kind: s.Kind, JID: s.JID, Minion: s.Minion}.String()
}
