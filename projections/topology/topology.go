// Package topology is the view of the fleet's shape: machines, services, their
// units, and the relations between services. A machine's id is its minion id.
//
// A [Topology] is the model, and works without a ledger. [Read] lends out the
// ledger's, as it is or as it was, and a [Writer] changes it.
package topology

import (
	"fmt"

	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// A Topology is one state of the fleet. The zero value is empty and ready to
// use. It is not safe for concurrent use, not even for reading.
//
// Each kind of thing has ids of its own, which the caller chooses. A refused
// operation fails with an [*Error] and changes nothing. Lists are sorted by id,
// and all that is returned is a copy. No look-up reads more than it returns.
type Topology struct {
	cells
	// done holds the operations so far, if they are being recorded.
	done      [][]byte
	recording bool
	size      int
}

// The tables. Each is keyed by an owner and an id; the owner is named here if
// there is one.
const (
	machines  table[none]     = "m"
	services  table[string]   = "s" // the name
	units     table[unit]     = "u"
	relations table[relation] = "r"
	counters  table[int]      = "c" // by service name: the next sequence

	serviceByName    table[string] = "n"
	unitBySequence   table[string] = "q" // of a service
	unitsOfService   table[none]   = "U"
	unitsOnMachine   table[none]   = "M"
	subordinates     table[none]   = "b" // of a unit
	subordinatesIn   table[none]   = "k" // of a pair of services: the principal's, and their own
	relationsOf      table[none]   = "S" // a service
	placementsByName table[none]   = "p" // of a service name, by a pair: machine and unit

	machineConfigs  table[ledger.Value]   = "1"
	serviceConfigs  table[ServiceConfig]  = "2"
	unitConfigs     table[ledger.Value]   = "3"
	relationConfigs table[RelationConfig] = "4"
)

type none = struct{}

// maxID bounds ids, names and roles. A unit's id has room for a minion's.
const maxID = 4096

func checkText(what, text string) error {
	if text == "" {
		return refuse(ErrInvalidArgument, "the %s is empty", what)
	} else if len(text) > maxID {
		return refuse(ErrInvalidArgument, "the %s has %d bytes and the limit is %d", what, len(text), maxID)
	}
	return nil
}

// existing returns the row of a thing that has to exist.
func existing[V any](t *Topology, from table[V], what, id string, absent Kind) (V, error) {
	row, ok := from.get(t, "", id)
	if ok {
		return row, nil
	} else if err := checkText(what+" id", id); err != nil {
		return row, err
	}
	return row, refuse(absent, "there is no %s with the id %q", what, id)
}

// vacant checks the id of a new thing.
func vacant[V any](t *Topology, in table[V], what, id string, taken Kind) error {
	if in.has(t, "", id) {
		return refuse(taken, "a %s with the id %q exists already", what, id)
	}
	return checkText(what+" id", id)
}

// record notes an operation that succeeded. Its arguments are names and values
// in turn; an empty value is left out.
func (t *Topology) record(op string, args ...any) {
	if !t.recording {
		return
	}
	var entries [][]byte
	for i := 0; i < len(args); i += 2 {
		var value []byte
		switch v := args[i+1].(type) {
		case string:
			if v != "" {
				value = msgpack.FromText(v)
			}
		case bool:
			if v {
				value = msgpack.FromBool(v)
			}
		case ledger.Value:
			value = v
		}
		if len(value) > 0 {
			entries = append(entries, msgpack.FromText(fmt.Sprint(args[i])), value)
		}
	}
	encoded := msgpack.MapOf(msgpack.FromText("op"), msgpack.FromText(op), msgpack.FromText("args"), msgpack.MapOf(entries...))
	t.done, t.size = append(t.done, encoded), t.size+len(encoded)
}
