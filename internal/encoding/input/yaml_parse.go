package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
)

// A YAMLError is text that cannot be read. Line is 0 if it is not known.
type YAMLError struct {
	Line    int
	Message string
}

func (e *YAMLError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func errorAt(line int, format string, args ...any) *YAMLError {
	return &YAMLError{line, fmt.Sprintf(format, args...)}
}

const maxDepth = 100

// ParseYAML reads one document of YAML or JSON, however an editor has saved it.
// Anchors and merge keys work, up to a limit on what they expand to. A key that
// is repeated is an error, and so is text without a document.
func ParseYAML(text []byte) (*Node, *YAMLError) {
	text = Text(text)
	// YAML is not quite a superset: it refuses JSON's surrogate pairs and long keys.
	if json.Valid(text) {
		d := json.NewDecoder(bytes.NewReader(text))
		d.UseNumber()
		return (&jsonReader{d: d, text: text, line: 1}).value(0)
	}
	return parseYAML(text)
}

func newMap(fields []Field, line int) (*Node, *YAMLError) {
	m := Map(fields...)
	for i := 1; i < len(m.fields); i++ {
		if first, f := m.fields[i-1], m.fields[i]; f.Key == first.Key {
			return nil, errorAt(f.Value.Line, "the key %.60q is also on line %d: keep one of them", f.Key, first.Value.Line)
		}
	}
	m.Line = line
	return m, nil
}

func tooDeep(line int) *YAMLError {
	return errorAt(line, "it is nested deeper than %d levels: flatten it", maxDepth)
}

// A jsonReader reads text that is known to be valid.
type jsonReader struct {
	d             *json.Decoder
	text          []byte
	line, counted int
}

func (r *jsonReader) token() json.Token {
	token, _ := r.d.Token()
	at := int(r.d.InputOffset())
	r.line, r.counted = r.line+bytes.Count(r.text[r.counted:at], []byte("\n")), at
	return token
}

func (r *jsonReader) value(depth int) (n *Node, _ *YAMLError) {
	switch token := r.token().(type) {
	case json.Delim:
		return r.container(token == '{', depth+1)
	case string:
		n = String(token)
	case json.Number:
		n = number(token.String())
	case bool:
		n = scalar(strconv.FormatBool(token), token)
	default:
		n = Null()
	}
	n.Line = r.line
	return n, nil
}

// number leaves as a string what 64 bits cannot hold, as Salt does.
func number(text string) *Node {
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return scalar(text, i)
	} else if u, err := strconv.ParseUint(text, 10, 64); err == nil {
		return scalar(text, u)
	} else if f, err := strconv.ParseFloat(text, 64); err == nil && !isInteger(text) {
		return scalar(text, f)
	}
	return String(text)
}

func (r *jsonReader) container(isMap bool, depth int) (*Node, *YAMLError) {
	line := r.line
	if depth > maxDepth {
		return nil, tooDeep(line)
	}
	var fields []Field
	var items []*Node
	for r.d.More() {
		var key string
		if isMap {
			key, _ = r.token().(string)
		}
		keyLine := r.line
		value, err := r.value(depth)
		if err != nil {
			return nil, err
		}
		if isMap {
			value.Line, fields = keyLine, append(fields, Field{key, value})
		} else {
			items = append(items, value)
		}
	}
	r.token()
	if isMap {
		return newMap(fields, line)
	}
	return List(items...).At(line), nil
}
