package embedded

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"

	"github.com/minio/highwayhash"
)

// A record is its length (4 bytes), sequence (8), time (8) and subject's length (2), then
// the subject, perhaps the headers' length (4), the headers and the body, and a checksum.
const (
	headerSize, checksumSize = 22, 8

	hasHeaders = 1 << 31 // in the length
	isErased   = 1 << 63 // in the sequence
	tombstone  = 1 << 62 // likewise
)

var le = binary.LittleEndian

type block struct {
	path    string
	content []byte
	hash    hash.Hash64
}

func newBlock(path, name string, content []byte) block {
	key := sha256.Sum256([]byte(name))
	h, _ := highwayhash.New64(key[:]) // only a key of another size fails
	return block{path, content, h}
}

func lengthOf(record []byte) int { return int(le.Uint32(record) &^ hasHeaders) }

// record returns the sound record that starts at an offset, or nil.
func (b block) record(at int) []byte {
	rest := b.content[min(at, len(b.content)):]
	if len(rest) < headerSize+checksumSize {
		return nil
	}
	length, subjectEnd := lengthOf(rest), headerSize+int(le.Uint16(rest[20:]))
	body := subjectEnd
	if le.Uint32(rest)&hasHeaders != 0 {
		body += 4
	}
	// No stream has had 2^48 messages, which spares a search nearly every checksum.
	if length > len(rest) || body+checksumSize > length || le.Uint64(rest[4:])&^(isErased|tombstone) >= 1<<48 {
		return nil
	}
	end := length - checksumSize
	if !bytes.Equal(b.checksum(rest[4:20], rest[headerSize:subjectEnd], rest[body:end]), rest[end:length]) {
		return nil
	}
	return rest[:length]
}

func (b block) checksum(parts ...[]byte) []byte {
	b.hash.Reset()
	for _, part := range parts {
		b.hash.Write(part)
	}
	return b.hash.Sum(nil)
}

// erased returns the record that NATS leaves of a message which it has erased.
func (b block) erased(seq uint64) []byte {
	record := make([]byte, headerSize)
	le.PutUint32(record, headerSize+checksumSize)
	le.PutUint64(record[4:], seq|isErased)
	return append(record, b.checksum(record[4:20])...)
}

// soundRecords are the sound records of a block.
type soundRecords struct {
	records     [][]byte
	afterDamage bool
	last        uint64
}

// next returns the sequence of the bad record that follows them.
func (s soundRecords) next(bad []byte) uint64 {
	if s.last == 0 {
		return le.Uint64(bad[4:]) &^ (isErased | tombstone) % (1 << 48)
	} else if le.Uint64(bad[4:])&tombstone != 0 {
		return s.last
	}
	return s.last + 1
}

// parse also returns the bytes after the last sound record.
func (b block) parse() (s soundRecords, tail []byte) {
	end := 0
	for at := 0; at < len(b.content); {
		record := b.record(at)
		if record == nil && at == end && len(b.content)-at > headerSize {
			// Its length is most likely right, and a search could stop at a record that a body quotes.
			if next := at + lengthOf(b.content[at:]); b.record(next) != nil || next == len(b.content) {
				at = next
				continue
			}
		}
		if record == nil {
			at++
			continue
		}
		if seq := le.Uint64(record[4:]); seq&tombstone == 0 {
			s.last = max(s.last, seq&^isErased)
		}
		s.records, s.afterDamage = append(s.records, record), s.afterDamage || at > end
		at += len(record)
		end = at
	}
	return s, b.content[end:]
}
