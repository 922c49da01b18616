package msgpack

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"time"
)

// FromMarkedJSON is the inverse of [AppendJSON]: it converts JSON and resolves
// the markers in it. {"$tuple": [...]} is read as an array.
func FromMarkedJSON(text []byte, depth int) ([]byte, error) {
	// A level in the $map form takes three of JSON, and a marked scalar up to three.
	b, err := FromJSON(text, 3*depth+3)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(b, '$') >= 0 {
		if b, _, err = resolve(make([]byte, 0, len(b)), b); err != nil {
			return nil, err
		}
	}
	return b, Check(b, depth)
}

// resolve copies b's first value to dst, replacing markers by what they mark.
func resolve(dst, b []byte) (out, rest []byte, err error) {
	t, rest, _ := next(b)
	if t.kind == Map && t.children == 2 {
		if key, content := cut(rest); isMarker(string(TextBytes(key))) {
			return resolveMarker(dst, Text(key), content)
		}
	}
	return resolveEach(append(dst, b[:len(b)-len(rest)]...), rest, t.children)
}

func resolveEach(dst, b []byte, n int) (out, rest []byte, err error) {
	for range n {
		if dst, b, err = resolve(dst, b); err != nil {
			return nil, nil, err
		}
	}
	return dst, b, nil
}

func resolveMarker(dst []byte, marker string, b []byte) (out, rest []byte, err error) {
	t, rest, _ := next(b)
	switch {
	case marker == "$tuple" && t.kind == Array:
		return resolve(dst, b)
	case marker == "$map" && t.kind == Array:
		dst = appendHeader(dst, Map, t.children)
		for range t.children {
			pair, content, _ := next(rest)
			if pair.kind != Array || pair.children != 2 {
				return nil, nil, badMarker(marker)
			}
			if dst, rest, err = resolveEach(dst, content, 2); err != nil {
				return nil, nil, err
			}
		}
		return dst, rest, nil
	case marker == "$ext" && t.kind == Array && t.children == 2:
		var pair []byte
		if pair, rest, err = resolveEach(nil, rest, 2); err != nil {
			return nil, nil, err
		}
		code, content, _ := next(pair)
		if data := first(content); code.kind == Int && uint64(int8(code.bits)) == code.bits && data.kind == Bin {
			return appendExtension(dst, int8(code.bits), data.bytes), rest, nil
		}
	case t.kind == Str:
		if dst, ok := resolveScalar(dst, marker, string(t.bytes)); ok {
			return dst, rest, nil
		}
	}
	return nil, nil, badMarker(marker)
}

var floatNames = map[string]float64{"nan": math.NaN(), "inf": math.Inf(1), "-inf": math.Inf(-1)}

func resolveScalar(dst []byte, marker, text string) ([]byte, bool) {
	switch marker {
	case "$bytes":
		data, err := base64.StdEncoding.DecodeString(text)
		return append(appendHeader(dst, Bin, len(data)), data...), err == nil
	case "$float":
		f, ok := floatNames[text]
		return appendFloatBits(dst, f), ok
	case "$datetime":
		at, err := time.Parse("2006-01-02T15:04:05", text)
		return appendExtension(dst, datetimeExt, at.AppendFormat(nil, datetimeStored)), err == nil
	}
	return nil, false
}

func appendExtension(dst []byte, code int8, data []byte) []byte {
	return append(append(appendHeader(dst, Ext, len(data)), byte(code)), data...)
}

func badMarker(marker string) error {
	return fmt.Errorf(`the marker %s has the wrong content; if it is a real key, write {"$map": [[%q, value]]}`, marker, marker)
}
