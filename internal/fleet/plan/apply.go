package plan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"jobledger/internal/api"
	"jobledger/ledger"
	"jobledger/projections/topology"
)

// maxUnits keeps a change within what one event and a server's memory can hold.
const maxUnits = 500_000

// An applier holds one run of Apply. It keeps the first error.
type applier struct {
	*Plan
	t     *topology.Topology
	prune bool
	err   error

	ids map[*Service]string
	// units holds the id of each instance's unit, and fresh those that are new.
	units map[*Instance]string
	fresh map[string]bool
	// wanted holds the ids of the relations that the plan has.
	wanted map[string]bool
	// done and kept hold the names of steps, by their other fields.
	done, kept map[[3]string][]string
}

// Apply brings a topology in line with the plan, and returns what it took. It
// touches nothing that is right already, so the second time it does nothing.
//
// Services are known by name, units by service and machine, and relations by
// their members, so what was declared by hand is adopted. What the plan does
// not have is a leftover, which stays unless prune is set.
func (p *Plan) Apply(t *topology.Topology, prune bool) (api.Difference, error) {
	total := 0
	for _, s := range p.Services {
		total += len(s.Instances)
	}
	if total > maxUnits {
		return api.Difference{}, fmt.Errorf("%w: %s places %d instances and the limit is %d", ledger.ErrLimit, p.file, total, maxUnits)
	}
	a := &applier{
		Plan: p, t: t, prune: prune, ids: map[*Service]string{}, units: map[*Instance]string{}, fresh: map[string]bool{},
		wanted: map[string]bool{}, done: map[[3]string][]string{}, kept: map[[3]string][]string{},
	}
	for _, step := range []func(){a.addMachines, a.addServices, a.addRelations, a.matchUnits, a.addUnits, a.removeTheRest, a.configureServices} {
		step()
		if a.err != nil {
			return api.Difference{}, a.err
		}
	}
	return api.Difference{Steps: stepsOf(a.done), Kept: stepsOf(a.kept)}, nil
}

// CheckRemovals returns why a difference should not be recorded, or nil: a key that looks
// misspelt may be all that its removals come from.
func (p *Plan) CheckRemovals(d api.Difference) error {
	if p.misspelt != nil && slices.ContainsFunc(d.Steps, func(s api.PlanStep) bool { return s.Action == "remove" }) {
		return p.misspelt
	}
	return nil
}

// check keeps a refusal as a problem of the line that led to it.
func (a *applier) check(line int, err error) {
	if refusal, ok := errors.AsType[*topology.Error](err); ok && a.err == nil {
		a.err = &api.Problem{File: a.file, Line: line, Kind: api.Kind(refusal.Kind), Message: refusal.Message}
	}
}

func (a *applier) note(action, what, service, name string) {
	key := [3]string{action, what, service}
	a.done[key] = append(a.done[key], name)
}

// remove notes a leftover, and removes it if that is allowed.
func (a *applier) remove(what, service, name string, do func() error) {
	if key := [3]string{"remove", what, service}; !a.prune {
		a.kept[key] = append(a.kept[key], name)
		return
	}
	a.note("remove", what, service, name)
	a.check(1, do())
}

func stepsOf(names map[[3]string][]string) []api.PlanStep {
	rank := func(what string) int {
		return slices.Index([]string{"machines", "services", "relations", "units", "options", "settings"}, what)
	}
	steps := []api.PlanStep{}
	for _, key := range slices.SortedFunc(maps.Keys(names), func(a, b [3]string) int {
		return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(rank(a[1]), rank(b[1])), cmp.Compare(a[2], b[2]))
	}) {
		slices.Sort(names[key])
		steps = append(steps, api.PlanStep{Action: key[0], What: key[1], Service: key[2], Names: names[key]})
	}
	return steps
}

// unused returns id, with a number after it if it is taken.
func unused(id string, taken func(string) bool) string {
	candidate := id
	for n := 2; taken(candidate); n++ {
		candidate = fmt.Sprint(id, "~", n)
	}
	return candidate
}

func (a *applier) addMachines() {
	for _, n := range a.Nodes {
		known := a.t.HasMachine(n.ID)
		if !known {
			a.check(n.facts.Line, a.t.AddMachine(n.ID))
			a.note("add", "machines", "", n.ID)
		}
		if !bytes.Equal(a.t.MachineConfig(n.ID), n.facts.Pack()) {
			a.check(n.facts.Line, a.t.ConfigureMachine(n.ID, n.facts.Pack()))
			if known {
				a.note("change", "machines", "", n.ID)
			}
		}
	}
}

func (a *applier) addServices() {
	for _, s := range a.Services {
		id, known := a.t.ServiceNamed(s.ID)
		if !known {
			id = unused(s.ID, a.t.HasService)
			a.check(s.definition.Line, a.t.AddService(id, s.ID))
			a.note("add", "services", "", s.ID)
		}
		a.ids[s] = id
	}
}

func (a *applier) addRelations() {
	for _, s := range a.Services {
		joined, _ := a.t.ServiceRelations(a.ids[s])
		for _, d := range s.Deps {
			if !d.Disabled {
				a.relate(d, joined)
				continue
			}
			for _, r := range joined {
				if member := r.Members[a.ids[s]]; member.Name == d.Name && member.Role != topology.Server && !a.prune {
					a.configureRelation(d, r.ID, topology.RelationConfig{Disabled: true})
				}
			}
		}
	}
}

// relate finds or makes the relation of a dependency, among those of its service.
func (a *applier) relate(d *Dep, joined []topology.Relation) {
	from, to := a.ids[d.from], a.ids[d.Target]
	member, scope := topology.Member{Name: d.Name, Role: topology.Client}, topology.Global
	if from == to {
		member.Role = topology.Peer
	} else if d.Auto && d.Target.carried {
		scope = topology.Container
	}
	var id string
	for _, r := range joined {
		switch {
		case r.Members[from] != member:
		case id == "" && r.Interface == d.Target.Module && r.Scope == scope && (from == to || r.Holder(topology.Server) == to):
			id = r.ID
		case !a.prune:
			// A name stands for one dependency, so the old relation stays as none.
			a.configureRelation(d, r.ID, topology.RelationConfig{Disabled: true})
		case r.Scope == topology.Global: // it holds no subordinate, and its id is needed
			a.remove("relations", "", r.ID, func() error { return a.t.RemoveRelation(r.ID) })
		}
	}
	if id == "" {
		id = unused(d.from.ID+"/"+d.Name, a.t.HasRelation)
		a.check(d.line, cmp.Or(a.t.AddRelation(id, d.Target.Module, scope), a.t.JoinRelation(id, from, member)))
		if from != to {
			a.check(d.line, a.t.JoinRelation(id, to, topology.Member{Name: d.Target.Name, Role: topology.Server}))
		}
		a.note("add", "relations", "", id)
	}
	config := topology.RelationConfig{Local: d.Local}
	if d.Single && len(d.Target.Instances) == 1 {
		config.Single = d.Target.Instances[0].Node.ID
	}
	a.wanted[id] = true
	a.configureRelation(d, id, config)
}

func (a *applier) configureRelation(d *Dep, id string, config topology.RelationConfig) {
	if a.t.RelationConfig(id) != config {
		a.check(d.line, a.t.ConfigureRelation(id, config))
		if !a.added("relations", id) {
			a.note("change", "relations", "", id)
		}
	}
}

func (a *applier) added(what, name string) bool {
	return slices.Contains(a.done[[3]string{"add", what}], name)
}

// removeTheRest comes after the units: nothing that is left over has any then.
func (a *applier) removeTheRest() {
	for _, id := range a.t.Relations() {
		if !a.wanted[id] {
			a.remove("relations", "", id, func() error { return a.t.RemoveRelation(id) })
		}
	}
	planned := slices.Sorted(maps.Values(a.ids))
	for _, id := range a.t.Services() {
		if _, ok := slices.BinarySearch(planned, id); !ok {
			name, _ := a.t.ServiceName(id)
			a.remove("services", "", name, func() error { return a.t.RemoveService(id) })
		}
	}
	for _, id := range a.t.Machines() {
		if a.nodes[id] == nil {
			a.remove("machines", "", id, func() error { return a.t.RemoveMachine(id) })
		}
	}
}
