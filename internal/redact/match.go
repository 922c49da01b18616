package redact

import (
	"bytes"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// Covers reports whether masked could have been made from value, by any rules. That is how
// two copies of a record are known for one, though they were stored under different rules.
func Covers(masked, value []byte) bool {
	kind := msgpack.KindOf(masked)
	switch {
	case !bytes.Contains(masked, []byte(result.Masked)):
		return msgpack.Digest(masked) == msgpack.Digest(value)
	case msgpack.Is(masked, result.Masked):
		return value != nil
	case msgpack.IsText(masked):
		return msgpack.IsText(value) && coversText(msgpack.Text(masked), msgpack.Text(value))
	case kind != msgpack.KindOf(value) || msgpack.Len(masked) != msgpack.Len(value):
		return false
	case kind == msgpack.Array:
		return slices.EqualFunc(slices.Collect(msgpack.Items(masked)), slices.Collect(msgpack.Items(value)), Covers)
	}
	// Keys may come in any order, except that those with masks are taken in theirs.
	byKey := map[string][]byte{}
	var maskedKeys [][]byte
	for key, inner := range msgpack.Pairs(masked) {
		byKey[keyText(key)] = inner
		if bytes.Contains(key, []byte(result.Masked)) {
			maskedKeys = append(maskedKeys, key)
		}
	}
	for key, inner := range msgpack.Pairs(value) {
		ours, known := byKey[keyText(key)]
		if !known {
			i := slices.IndexFunc(maskedKeys[:min(len(maskedKeys), 1000)], func(k []byte) bool { return Covers(k, key) })
			if i < 0 {
				return false
			}
			ours, maskedKeys = byKey[keyText(maskedKeys[i])], slices.Delete(maskedKeys, i, i+1)
		}
		if !Covers(ours, inner) {
			return false
		}
	}
	return kind == msgpack.Map
}

func keyText(key []byte) string { return string(msgpack.AppendJSON(nil, key)) }

func coversText(masked, text string) bool {
	parts := strings.Split(masked, result.Masked)
	text, ok := strings.CutPrefix(text, parts[0])
	for i, part := range parts[1:] {
		if numbered, is := strings.CutPrefix(part, "#"); is { // see tellKeysApart
			part = strings.TrimLeft(numbered, "0123456789")
		}
		if !ok || i == len(parts)-2 {
			return ok && strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}
