package msgpack

import "bytes"

// A Value is one msgpack value, kept exactly as it was written: bytes, keys of
// any type, key order and NaN included. An empty Value is absent.
type Value []byte

// MaxDepth is how deep each field of an event may be nested.
const MaxDepth = 1000

// DocumentDepth allows for the few levels that surround an event's fields.
const DocumentDepth = MaxDepth + 16

// Decode stores v in the Go value that into points to.
func (v Value) Decode(into any) error {
	b := v.orNull()
	if err := Check(b, DocumentDepth); err != nil {
		return err
	}
	return Unmarshal(b, into)
}

// Get returns the value under a key of a map. It is absent if there is none.
func (v Value) Get(key string) Value { return Get(v, key) }

// String returns v as JSON; see [Value.MarshalJSON].
func (v Value) String() string { return string(AppendJSON(nil, v)) }

// MarshalJSON returns v as JSON, with markers such as {"$bytes": base64} for
// what JSON cannot hold. An absent value is null.
func (v Value) MarshalJSON() ([]byte, error) { return AppendJSON(nil, v), nil }

// UnmarshalJSON is the inverse of [Value.MarshalJSON].
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	*v, err = FromMarkedJSON(text, DocumentDepth)
	return err
}

// MarshalMsgpack returns v itself. An absent value is nil.
func (v Value) MarshalMsgpack() ([]byte, error) { return v.orNull(), nil }

// UnmarshalMsgpack sets v to a copy of b.
func (v *Value) UnmarshalMsgpack(b []byte) error {
	*v = bytes.Clone(b)
	return nil
}

func (v Value) orNull() Value {
	if len(v) == 0 {
		return Value{0xc0}
	}
	return v
}
