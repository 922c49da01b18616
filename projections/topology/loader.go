package topology

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// A loader builds a topology from a dump with the model's own operations, so
// that it checks what they do. It keeps the first fault, with its place.
type loader struct {
	Topology
	path []string
	err  error
}

func (l *loader) failf(format string, args ...any) {
	if l.err == nil {
		l.err = refuse(ErrInvalidDump, "%s: %s", strings.Join(append([]string{"the dump"}, l.path...), " > "), fmt.Sprintf(format, args...))
	}
}

func (l *loader) check(err error) {
	if e, ok := errors.AsType[*Error](err); ok {
		l.failf("%s", e.Message)
	}
}

// each visits the entries of the map under a key, which may be absent.
func (l *loader) each(in ledger.Value, key string, visit func(id string, v ledger.Value)) {
	entries := in.Get(key)
	if !isAbsent(entries) && msgpack.KindOf(entries) != msgpack.Map {
		l.failf("%s must be a map", key)
	}
	l.path = append(l.path, key, "")
	for id, v := range msgpack.Pairs(entries) {
		l.path[len(l.path)-1] = fmt.Sprintf("%.100s", ledger.Value(id))
		if l.err == nil {
			visit(msgpack.Text(id), v)
		}
	}
	l.path = l.path[:len(l.path)-2]
}

// only refuses other keys than these: a misspelt one would lose what it holds.
func (l *loader) only(v ledger.Value, keys ...string) {
	if msgpack.KindOf(v) != msgpack.Map {
		l.failf("it must be a map")
	}
	for key := range msgpack.Pairs(v) {
		if !slices.Contains(keys, msgpack.Text(key)) {
			l.failf("the key %.100s is none of [%s]", ledger.Value(key), strings.Join(keys, ", "))
		}
	}
}

// text returns the string under a key, or "" if that is absent or null.
func (l *loader) text(in ledger.Value, key string) string {
	v := in.Get(key)
	if !isAbsent(v) && msgpack.Text(v) == "" {
		l.failf("%s must be a string that is not empty", key)
	}
	return msgpack.Text(v)
}

func (l *loader) number(what string, v ledger.Value) int {
	n := msgpack.Number(v)
	if kind := msgpack.KindOf(v); kind != msgpack.Int && kind != msgpack.Float || n != math.Trunc(n) || n < 0 || n > math.MaxInt32 {
		l.failf("%s must be a whole number from 0 to %d", what, math.MaxInt32)
		return 0
	}
	return int(n)
}

func (l *loader) load(data ledger.Value) {
	l.only(data, "version", "machines", "services", "unit-sequence", "relations")
	l.each(data, "machines", func(id string, v ledger.Value) {
		l.only(v)
		l.check(l.AddMachine(id))
	})
	l.each(data, "services", func(id string, v ledger.Value) {
		l.only(v, "name", "units")
		l.check(l.AddService(id, l.text(v, "name")))
	})
	l.each(data, "relations", func(id string, v ledger.Value) {
		l.only(v, "interface", "scope", "services")
		l.check(l.AddRelation(id, l.text(v, "interface"), Scope(l.text(v, "scope"))))
		l.each(v, "services", func(service string, v ledger.Value) {
			l.only(v, "name", "role")
			l.check(l.JoinRelation(id, service, Member{l.text(v, "name"), l.text(v, "role")}))
		})
	})
	next := map[string]int{}
	l.each(data, "unit-sequence", func(name string, v ledger.Value) {
		l.check(checkServiceName(name))
		next[name] = l.number("it", v)
	})
	for _, contained := range []bool{false, true} {
		l.each(data, "services", func(service string, v ledger.Value) {
			name := l.text(v, "name")
			l.each(v, "units", func(id string, v ledger.Value) {
				l.only(v, "sequence", "container", "machine")
				if (l.text(v, "container") != "") == contained {
					l.loadUnit(service, name, id, v, next[name])
				}
			})
		})
	}
	for name, n := range next {
		counters.put(&l.Topology, "", name, n)
	}
}

func (l *loader) loadUnit(service, name, id string, v ledger.Value, next int) {
	sequence := l.number("sequence", v.Get("sequence"))
	if other, ok := unitBySequence.get(&l.Topology, service, strconv.Itoa(sequence)); ok {
		l.failf("unit %q has the sequence %d too", other, sequence)
	} else if sequence >= next {
		l.failf("its sequence %d would be given out again: raise unit-sequence for %q above it", sequence, name)
	}
	counters.put(&l.Topology, "", name, sequence)
	var err error
	if principal := l.text(v, "container"); principal != "" {
		_, err = l.AddSubordinate(service, id, principal)
	} else {
		_, err = l.AddUnit(service, id)
	}
	if machine := l.text(v, "machine"); err == nil && machine != "" {
		err = l.AssignUnit(service, id, machine)
	}
	l.check(err)
}
