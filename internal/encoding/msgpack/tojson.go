package msgpack

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"
)

// Salt stores a datetime as text in extension 78.
const (
	datetimeExt    = 78
	datetimeStored = "20060102T15:04:05.000000"
	datetimeShown  = "2006-01-02T15:04:05.000000"
)

// isMarker reports whether key introduces a value that JSON cannot hold.
func isMarker(key string) bool {
	switch key {
	case "$bytes", "$float", "$map", "$datetime", "$tuple", "$ext":
		return true
	}
	return false
}

// AppendJSON appends b as one line of JSON. What JSON cannot hold is marked:
//
//	{"$bytes": base64}   {"$float": "nan"|"inf"|"-inf"}   {"$datetime": text}
//	{"$map": [[key, value]]}   {"$ext": [type, {"$bytes": base64}]}
//
// A map takes the $map form if a key is not a string or is itself a marker.
// Control characters are escaped, so the output is safe on a terminal.
func AppendJSON(dst, b []byte) []byte {
	dst, _ = appendJSON(dst, b)
	return dst
}

func appendJSON(dst, b []byte) (out, rest []byte) {
	t, rest, _ := next(b)
	switch t.kind {
	case Bool:
		return strconv.AppendBool(dst, t.bits == 1), rest
	case Int:
		if t.negative {
			return strconv.AppendInt(dst, int64(t.bits), 10), rest
		}
		return strconv.AppendUint(dst, t.bits, 10), rest
	case Float:
		return appendFloat(dst, math.Float64frombits(t.bits)), rest
	case Str, Bin:
		if t.kind == Str && utf8.Valid(t.bytes) {
			return appendQuoted(dst, t.bytes), rest
		}
		return appendBytes(dst, t.bytes), rest
	case Ext:
		return appendExt(dst, t), rest
	case Array:
		dst = append(dst, '[')
		for i := range t.children {
			dst, rest = appendJSON(comma(dst, i), rest)
		}
		return append(dst, ']'), rest
	case Map:
		return appendMap(dst, b)
	}
	return append(dst, "null"...), rest
}

func comma(dst []byte, i int) []byte {
	if i > 0 {
		return append(dst, ',')
	}
	return dst
}

func isPlainKey(key []byte) bool {
	k := first(key)
	return k.kind == Str && utf8.Valid(k.bytes) && !isMarker(string(k.bytes))
}

// A mapForm is what surrounds a map, its first key, each later key, and each value.
type mapForm struct{ open, before, next, between, after, end string }

// A map is a JSON object if all its keys are plain.
var objectForm, pairsForm = &mapForm{"{", "", ",", ":", "", "}"}, &mapForm{`{"$map":[`, "[", ",[", ",", "]", "]}"}

func appendMap(dst, b []byte) (out, rest []byte) {
	form := objectForm
	for key := range Pairs(b) {
		if !isPlainKey(key) {
			form = pairsForm
		}
	}
	t, rest, _ := next(b)
	dst, before := append(dst, form.open...), form.before
	for range t.children / 2 {
		dst, rest = appendJSON(append(dst, before...), rest)
		dst, rest = appendJSON(append(dst, form.between...), rest)
		dst, before = append(dst, form.after...), form.next
	}
	return append(dst, form.end...), rest
}

// appendFloat keeps a whole float apart from an integer: 1.0, not 1.
func appendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, `{"$float":"nan"}`...)
	case math.IsInf(f, 1):
		return append(dst, `{"$float":"inf"}`...)
	case math.IsInf(f, -1):
		return append(dst, `{"$float":"-inf"}`...)
	}
	format := byte('f')
	if abs := math.Abs(f); abs != 0 && (abs < 1e-4 || abs >= 1e16) {
		format = 'e'
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, format, -1, 64)
	if !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

func appendBytes(dst, b []byte) []byte {
	dst = base64.StdEncoding.AppendEncode(append(dst, `{"$bytes":"`...), b)
	return append(dst, `"}`...)
}

func appendExt(dst []byte, t token) []byte {
	if t.ext == datetimeExt {
		if at, err := time.Parse(datetimeStored, string(t.bytes)); err == nil {
			return append(at.AppendFormat(append(dst, `{"$datetime":"`...), datetimeShown), `"}`...)
		}
	}
	return append(appendBytes(fmt.Appendf(dst, `{"$ext":[%d,`, t.ext), t.bytes), "]}"...)
}

func appendQuoted(dst, s []byte) []byte {
	dst = append(dst, '"')
	for {
		n := 0
		for n < len(s) && s[n] >= ' ' && s[n] < 0x7f && s[n] != '"' && s[n] != '\\' {
			n++
		}
		dst = append(dst, s[:n]...)
		if n == len(s) {
			return append(dst, '"')
		}
		r, size := utf8.DecodeRune(s[n:])
		s = s[n+size:]
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
}
