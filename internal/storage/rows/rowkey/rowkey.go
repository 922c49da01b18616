// Package rowkey builds the keys of view rows.
package rowkey

import (
	"encoding/binary"
	"time"
)

// Width is the length of what [Time] and [Seq] return.
const Width = 8

// Part returns s in a form that can be followed by more: no other string's
// part starts with it.
func Part(s string) string {
	var length [binary.MaxVarintLen64]byte
	return string(binary.AppendUvarint(length[:0], uint64(len(s)))) + s
}

// Seq returns n in a form that sorts by value.
func Seq(n uint64) string { return string(binary.BigEndian.AppendUint64(make([]byte, 0, Width), n)) }

// Time returns t, to the microsecond, in a form that sorts by time.
func Time(t time.Time) string { return Seq(uint64(t.UnixMicro()) ^ 1<<63) }

// End returns the least key that is greater than all keys with the prefix.
func End(prefix string) string {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return prefix[:i] + string([]byte{prefix[i] + 1})
		}
	}
	return ""
}

// ParseTime returns the time that key starts with.
func ParseTime(key string) time.Time {
	return time.UnixMicro(int64(ParseSeq(key) ^ 1<<63)).UTC()
}

// ParseSeq returns the number that key starts with.
func ParseSeq(key string) uint64 { return binary.BigEndian.Uint64([]byte(key[:Width])) }

// Cut returns the string whose [Part] key starts with, and what follows that.
func Cut(key string) (s, rest string) {
	length, n := binary.Uvarint([]byte(key[:min(len(key), binary.MaxVarintLen64)]))
	return key[n:][:length], key[n:][length:]
}
