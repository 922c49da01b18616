package input

import (
	"cmp"
	"slices"
	"strconv"

	"jobledger/internal/encoding/msgpack"
)

// A Node is a value. A nil one is absent, and its methods treat it as null.
//
// Nodes never change, so they are shared freely.
type Node struct {
	kind msgpack.Kind
	// Line is where the value, or its key, was written.
	Line   int
	text   string
	items  []*Node
	fields []Field
	size   int
	packed []byte // always set on a scalar
}

// A Field is an entry of a map. Keys are text, whatever they look like.
type Field struct {
	Key   string
	Value *Node
}

// overhead is what a value counts for in a size, beside its text.
const overhead = 8

func scalar(text string, value any) *Node {
	packed, _ := msgpack.Marshal(value) // always encodes
	return &Node{kind: msgpack.KindOf(packed), text: text, size: overhead + len(text), packed: packed}
}

// Null returns the null value.
func Null() *Node { return scalar("null", nil) }

// String returns a string.
func String(text string) *Node {
	return &Node{kind: msgpack.Str, text: text, size: overhead + len(text), packed: msgpack.FromText(text)}
}

// List returns a list.
func List(items ...*Node) *Node {
	n := &Node{kind: msgpack.Array, items: items, size: overhead}
	for _, item := range items {
		n.grow(item.size)
	}
	return n
}

// Map returns a map of fields, whose keys must differ. It sorts them.
func Map(fields ...Field) *Node {
	slices.SortStableFunc(fields, func(a, b Field) int { return cmp.Compare(a.Key, b.Key) })
	n := &Node{kind: msgpack.Map, fields: fields, size: overhead}
	for _, f := range fields {
		n.grow(len(f.Key) + f.Value.size)
	}
	return n
}

// grow saturates: sharing can double a size at each level.
func (n *Node) grow(by int) { n.size = min(n.size+by, 1<<60) }

// At returns n as written on another line.
func (n *Node) At(line int) *Node {
	moved := *n
	moved.Line = line
	return &moved
}

// Kind returns the type of n.
func (n *Node) Kind() msgpack.Kind {
	if n == nil {
		return msgpack.Null
	}
	return n.kind
}

// IsNull reports whether n is null or absent.
func (n *Node) IsNull() bool { return n.Kind() == msgpack.Null }

// IsMap reports whether n is a map.
func (n *Node) IsMap() bool { return n.Kind() == msgpack.Map }

// IsList reports whether n is a list.
func (n *Node) IsList() bool { return n.Kind() == msgpack.Array }

// IsString reports whether n is a string.
func (n *Node) IsString() bool { return n.Kind() == msgpack.Str }

// IsScalar reports whether n is a string, a number or a boolean.
func (n *Node) IsScalar() bool { return !n.IsNull() && !n.IsMap() && !n.IsList() }

// Text returns a string, or a number or a boolean as it was written.
func (n *Node) Text() string {
	if !n.IsScalar() {
		return ""
	}
	return n.text
}

// Bool reads a boolean, or one of the words that were booleans in YAML 1.1.
func (n *Node) Bool() (value, ok bool) {
	switch n.Text() {
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return true, true
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return false, true
	}
	return false, false
}

// Items returns the items of a list.
func (n *Node) Items() []*Node {
	if n == nil {
		return nil
	}
	return n.items
}

// Fields returns the fields of a map, in the order of their keys.
func (n *Node) Fields() []Field {
	if n == nil {
		return nil
	}
	return n.fields
}

// Get returns the value under a key of a map, or nil.
func (n *Node) Get(key string) *Node {
	if i, ok := slices.BinarySearchFunc(n.Fields(), key, func(f Field, key string) int { return cmp.Compare(f.Key, key) }); ok {
		return n.fields[i].Value
	}
	return nil
}

// Size is roughly the bytes that n takes when it is written out in full.
func (n *Node) Size() int { return n.size }

// Describe says what n is, for an error.
func (n *Node) Describe() string {
	switch {
	case n.IsNull():
		return "empty"
	case n.IsMap():
		return "a map"
	case n.IsList():
		return "a list"
	case n.IsString() && len(n.text) > 40:
		return "a string"
	case n.IsString():
		return strconv.Quote(n.text)
	}
	return n.text
}

// Pack returns n as msgpack, which the caller must not change. It keeps the
// result, so it is not safe for concurrent use.
func (n *Node) Pack() []byte {
	if n.packed == nil {
		n.packed = n.encode()
	}
	return n.packed
}

func (n *Node) encode() []byte {
	if n.packed != nil {
		return n.packed
	}
	var parts [][]byte
	for _, item := range n.items {
		parts = append(parts, item.encode())
	}
	if n.kind == msgpack.Array {
		return msgpack.List(parts...)
	}
	for _, f := range n.fields {
		parts = append(parts, msgpack.FromText(f.Key), f.Value.encode())
	}
	return msgpack.MapOf(parts...)
}

// Merge lays over on top of base. Maps merge key by key; anything else replaces,
// null too. An absent over changes nothing.
func Merge(base, over *Node) *Node {
	if over == nil {
		return base
	} else if !base.IsMap() || !over.IsMap() {
		return over
	}
	var fields []Field
	for _, f := range base.fields {
		fields = append(fields, Field{f.Key, Merge(f.Value, over.Get(f.Key))})
	}
	for _, f := range over.fields {
		if base.Get(f.Key) == nil {
			fields = append(fields, f)
		}
	}
	return Map(fields...).At(over.Line)
}
