package topology

import (
	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// dumpVersion is that of Juju 0.7's topology, whose dumps these are.
const dumpVersion = 2

type dump struct {
	Version   int                                   `json:"version"`
	Machines  msgpack.Sorted[string, none]          `json:"machines"`
	Services  msgpack.Sorted[string, dumpedService] `json:"services"`
	Counters  msgpack.Sorted[string, int]           `json:"unit-sequence"`
	Relations msgpack.Sorted[string, relation]      `json:"relations"`
}

type dumpedService struct {
	Name  string                             `json:"name"`
	Units msgpack.Sorted[string, dumpedUnit] `json:"units"`
}

type dumpedUnit struct {
	Sequence  int     `json:"sequence"`
	Container *string `json:"container"`
	Machine   string  `json:"machine,omitempty"`
}

func rowsOf[V any](t *Topology, from table[V]) map[string]V {
	rows := map[string]V{}
	for id := range from.all(t, "") {
		rows[id], _ = from.get(t, "", id)
	}
	return rows
}

// Dump returns the whole topology, without configurations, as [Topology.Load] reads it.
func (t *Topology) Dump() ledger.Value {
	d := dump{dumpVersion, rowsOf(t, machines), map[string]dumpedService{}, rowsOf(t, counters), rowsOf(t, relations)}
	for id, name := range rowsOf(t, services) {
		d.Services[id] = dumpedService{name, map[string]dumpedUnit{}}
	}
	for id, u := range rowsOf(t, units) {
		dumped := dumpedUnit{Sequence: u.Sequence, Machine: u.Machine}
		if u.Principal != "" {
			dumped.Container = &u.Principal
		}
		if s, ok := d.Services[u.Service]; ok { // else the store has failed, and will ask again
			s.Units[id] = dumped
		}
	}
	encoded, _ := ledger.ValueOf(d) // always encodes
	return encoded
}

// Reset empties the topology, its counters too.
func (t *Topology) Reset() {
	t.clear()
	t.record("reset")
}

func (t *Topology) clear() {
	for id, u := range rowsOf(t, units) {
		if u.Principal != "" {
			t.dropUnit(id)
		}
	}
	for _, id := range units.sorted(t, "") {
		t.dropUnit(id)
	}
	for _, id := range t.Relations() {
		r, _ := t.Relation(id)
		t.dropRelation(r)
	}
	for _, id := range t.Services() {
		t.dropService(id)
	}
	for _, id := range t.Machines() {
		t.dropMachine(id)
	}
	for _, name := range counters.sorted(t, "") {
		counters.delete(t, "", name)
	}
}

// Load replaces the topology by a dump. What is the same in both keeps its
// configuration. It fails with [ErrIncompatibleVersion], or with [ErrInvalidDump]
// if the dump has the wrong shape or breaks any rule of the model.
func (t *Topology) Load(data ledger.Value) error {
	if msgpack.Check(data, maxDepth) != nil || msgpack.KindOf(data) != msgpack.Map {
		return refuse(ErrInvalidDump, "a dump is a map, as topology export prints it")
	} else if version := data.Get("version"); msgpack.Number(version) != dumpVersion {
		return refuse(ErrIncompatibleVersion, "the dump's version is %.40s, and only %d can be read", version, dumpVersion)
	}
	next := &loader{}
	next.load(data)
	if next.err != nil {
		return next.err
	}
	next.inherit(t)
	t.clear()
	for key, g := range next.groups {
		for id, c := range g.cells {
			t.put(key, id, c.value)
		}
	}
	t.record("parse", "data", data)
	return nil
}

// inherit takes over the configurations of the things that old has too.
func (t *Topology) inherit(old *Topology) {
	sameService := func(id string) bool {
		was, _ := old.ServiceName(id)
		is, _ := t.ServiceName(id)
		return was == is
	}
	carry(old, t, machineConfigs, t.HasMachine)
	carry(old, t, serviceConfigs, sameService)
	carry(old, t, unitConfigs, func(id string) bool {
		was, _ := old.Unit(id)
		is, _ := t.Unit(id)
		return was.Name == is.Name
	})
	carry(old, t, relationConfigs, func(id string) bool {
		was, _ := old.Relation(id)
		is, err := t.Relation(id)
		return err == nil && was.Holder(Client) == is.Holder(Client) && was.Holder(Server) == is.Holder(Server)
	})
}

func carry[V any](from, to *Topology, configs table[V], same func(id string) bool) {
	for id, c := range rowsOf(from, configs) {
		if same(id) {
			configs.put(to, "", id, c)
		}
	}
}
