// Package format is the ledger's bytes, as docs/reference/format.md describes them: messages, their hashes
// and the tree over those, the segments that the archive and backups hold, and checkpoints.
package format

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"jobledger/subjects"
)

// An Entry is one place in the log, as it is stored.
type Entry struct {
	Seq      uint64
	Recorded time.Time
	Subject  string
	Header   map[string][]string
	Data     []byte
	// Object is the large body that Data points to, if it has been fetched.
	Object []byte
	// Stub, if set, is what an erasure has left in place of Header and Data.
	Stub *Stub
	// Replaces is set if a redaction has put Header and Data in the place of the first ones.
	Replaces *Replaced
	// Lost says why there is nothing here but Seq, if so.
	Lost string
}

// A Stub keeps a removed entry's place in the tree.
type Stub struct {
	// Digest is that of the headers and the body.
	Digest [sha256.Size]byte
	// By is the sequence of the event that ordered the removal.
	By uint64
	// Occurred is a copy of when it occurred, or zero. No hash covers the copy.
	Occurred time.Time
}

// Replaced keeps a redacted entry's place in the tree.
type Replaced struct {
	// Digest is that of the first headers and body.
	Digest [sha256.Size]byte
	// By is the sequence of the event that lists the [Entry.OwnDigest] of the new ones.
	By uint64
}

// ChangedBy returns the sequence of the event that removed or replaced the entry's body, or 0.
func (e Entry) ChangedBy() uint64 {
	if e.Stub != nil {
		return e.Stub.By
	} else if e.Replaces != nil {
		return e.Replaces.By
	}
	return 0
}

func appendText[T ~string | ~[]byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendHeader(b []byte, header map[string][]string) []byte {
	b = binary.AppendUvarint(b, uint64(len(header)))
	names := make([]string, 0, 16)
	for name := range header {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		values := header[name]
		b = binary.AppendUvarint(appendText(b, name), uint64(len(values)))
		for _, value := range values {
			b = appendText(b, value)
		}
	}
	return b
}

// Digest covers the headers and the body. The salt in the body keeps it from
// confirming a guess at either.
func (e Entry) Digest() [sha256.Size]byte {
	if e.Stub != nil {
		return e.Stub.Digest
	} else if e.Replaces != nil {
		return e.Replaces.Digest
	}
	return e.OwnDigest()
}

// OwnDigest is that of the headers and the body as they are now.
func (e Entry) OwnDigest() [sha256.Size]byte {
	body := sha256.Sum256(e.Data)
	return sha256.Sum256(append(appendHeader(make([]byte, 0, 512), e.Header), body[:]...))
}

const leafFormat = 1

// Hash returns the entry's leaf hash in the tree of RFC 6962. A stub has that
// of the entry that it replaces. A lost entry has one that no other can have.
func (e Entry) Hash() [sha256.Size]byte {
	leaf := binary.BigEndian.AppendUint64(append(make([]byte, 0, 128), leafFormat), e.Seq)
	if e.Lost == "" {
		digest := e.Digest()
		leaf = binary.BigEndian.AppendUint64(leaf, uint64(e.Recorded.UnixNano()))
		leaf = append(append(leaf, digest[:]...), e.Subject...)
	}
	return tlog.RecordHash(leaf)
}

// BodyHeader is "object" on an entry whose Data points to its body.
const BodyHeader = "Ledger-Body"

// PointsToObject reports whether the entry's body is in the object store.
func (e Entry) PointsToObject() bool { return slices.Equal(e.Header[BodyHeader], []string{"object"}) }

// JIDOf returns the job that a subject belongs to, as a job's filter sees it, or "".
func JIDOf(subject []byte) string {
	rest, ofJob := bytes.CutPrefix(subject, []byte("job."))
	token, _, more := bytes.Cut(rest, []byte("."))
	if id, err := subjects.Unescape(string(token)); ofJob && more && err == nil {
		return id
	}
	return ""
}

// Get returns the first value of a header, or "".
func (e Entry) Get(header string) string {
	if values := e.Header[header]; len(values) > 0 {
		return values[0]
	}
	return ""
}
