package topology

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// Do carries out an operation in its wire form, the map {op, args} that
// docs/reference/topology.md describes, and returns its result.
func (t *Topology) Do(op ledger.Value) (ledger.Value, error) {
	result, err := t.do(op)
	if err != nil {
		return nil, err
	}
	return ledger.ValueOf(result)
}

func (t *Topology) do(op ledger.Value) (any, error) {
	if err := checkFields(op, "an operation", []string{"op", "args?"}); err != nil {
		return nil, err
	}
	name, given := msgpack.Text(op.Get("op")), op.Get("args")
	o, ok := operations[name]
	if !ok {
		return nil, refuse(ErrInvalidArgument, "there is no operation %.60q: see docs/reference/topology.md", name)
	} else if isAbsent(given) {
		given = msgpack.MapOf()
	}
	if err := checkFields(given, name, o.params); err != nil {
		return nil, err
	}
	return o.run(t, args(given))
}

func isAbsent(v ledger.Value) bool { return len(v) == 0 || msgpack.KindOf(v) == msgpack.Null }

// shapes has the fields that are not strings.
var shapes = map[string]struct {
	kind msgpack.Kind
	name string
}{
	"args": {msgpack.Map, "a map"}, "node": {msgpack.Map, "a map"}, "options": {msgpack.Map, "a map"}, "commands": {msgpack.Map, "a map"},
	"local": {msgpack.Bool, "true or false"}, "disabled": {msgpack.Bool, "true or false"},
	"sequence": {msgpack.Int, "a whole number"}, "endpoints": {msgpack.Array, "a list"},
}

// checkFields holds a map against the fields that it may have. Those that end in
// a question mark may be absent or null.
func checkFields(v ledger.Value, what string, fields []string) error {
	takes := func() string {
		return cmp.Or(strings.ReplaceAll(strings.Join(fields, ", "), "?", " (optional)"), "nothing")
	}
	if msgpack.KindOf(v) != msgpack.Map {
		return refuse(ErrInvalidArgument, "%s must be a map with %s", what, takes())
	}
	for key, value := range msgpack.Pairs(v) {
		name := msgpack.Text(key)
		switch shape, special := shapes[name]; {
		case !slices.ContainsFunc(fields, func(f string) bool { return strings.TrimSuffix(f, "?") == name }):
			return refuse(ErrInvalidArgument, "%s has no %.60s: it takes %s", what, ledger.Value(key), takes())
		case isAbsent(value), name == "data":
		case special && msgpack.KindOf(value) != shape.kind:
			return refuse(ErrInvalidArgument, "%s must be %s", name, shape.name)
		case !special && !msgpack.IsText(value):
			return refuse(ErrInvalidArgument, "%s must be a string: put it in quotes", name)
		}
	}
	for _, field := range fields {
		if !strings.HasSuffix(field, "?") && isAbsent(v.Get(field)) {
			return refuse(ErrInvalidArgument, "%s lacks %s: it takes %s", what, field, takes())
		}
	}
	return nil
}

// args are an operation's checked arguments.
type args ledger.Value

// value returns nil for null too.
func (a args) value(name string) ledger.Value {
	if v := msgpack.Get(a, name); !isAbsent(v) {
		return v
	}
	return nil
}

func (a args) text(name string) string { return msgpack.Text(a.value(name)) }
func (a args) machine() string         { return a.text("machine_id") }
func (a args) service() string         { return a.text("service_id") }
func (a args) unit() string            { return a.text("unit_id") }
func (a args) relation() string        { return a.text("relation_id") }

func (a args) sequence() int {
	return int(min(max(msgpack.Number(a.value("sequence")), -1), math.MaxUint32))
}

func (a args) scope() Scope {
	if a.value("relation_scope") == nil {
		return Global
	}
	return Scope(a.text("relation_scope"))
}

var endpointFields = []string{"service_name", "relation_name", "relation_type", "relation_scope?"}

func (a args) endpoints() (endpoints []endpoint, _ error) {
	for item := range msgpack.Items(a.value("endpoints")) {
		if err := checkFields(item, "an endpoint", endpointFields); err != nil {
			return nil, err
		}
		e := args(item)
		endpoints = append(endpoints, endpoint{e.text("service_name"), e.text("relation_name"), e.text("relation_type"), e.scope()})
	}
	return endpoints, nil
}
