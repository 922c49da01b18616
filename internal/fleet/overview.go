package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/fleet/plan"
	"jobledger/internal/result"
	"jobledger/projections/job"
	"jobledger/projections/states"
	"jobledger/projections/topology"
)

// Overview returns the topology, with the verdict of each unit and every minion
// that jobs have shown, unless it is retired.
func (s Standings) Overview(ctx context.Context) (o api.Overview, _ error) {
	var declared []string
	var graph map[string][]string
	err := topology.Read(ctx, s.Store, topology.Now, func(t *topology.Topology, r topology.Revision) error {
		declared, graph = t.Machines(), needs(t)
		o = api.Overview{Revision: r.Number, Services: servicesOf(t, graph), Relations: relationsOf(t)}
		if r.Lost > 0 {
			o.Damage = []string{fmt.Sprintf("the log has lost %d of the topology's changes: restore a backup, or import a dump and apply the fleet file", r.Lost)}
		}
		return nil
	})
	if err != nil {
		return o, err
	}
	hosted := map[string][]string{}
	for _, service := range o.Services {
		for _, u := range service.Units {
			hosted[u.Machine] = append(hosted[u.Machine], service.Name)
		}
	}
	h := health{Standings: s}
	if h.machines, err = job.MachineHealths(ctx, s.Store, hosted); err != nil {
		return o, err
	}
	maps.DeleteFunc(h.machines, func(_ string, m job.MachineHealth) bool { return !m.Retired.IsZero() })
	h.states, err = states.Standings(ctx, s.Store)
	assignVerdicts(o.Services, h, graph)
	o.Machines = machinesOf(declared, h, o.Services)
	return o, err
}

// health is what the views know of all machines.
type health struct {
	Standings
	machines map[string]job.MachineHealth
	states   map[string]states.Standing
}

// of returns how a service stands on a machine, or with none the machine itself.
// What a step of a rollout has left counts only for its own service.
func (h health) of(machine, service string) api.Latest {
	m, ok := h.machines[machine]
	if !ok {
		return api.Latest{}
	}
	own := func(all []states.Tally) (kept []states.Tally) {
		for _, t := range all {
			if t.Service == "" || t.Service == service {
				kept = append(kept, t)
			}
		}
		return kept
	}
	run, st := m.Latest, h.states[machine]
	if service != "" {
		run = m.Services[service]
	}
	latest := h.judge(machine, states.Standing{Failing: own(st.Failing), Drifted: own(st.Drifted)}, run, h.silent(m.Seen) && !m.Agentless)
	if latest.Verdict == result.Silent { // to those that depend on it, there is no difference
		latest.Verdict = job.Missing
	}
	return latest
}

func servicesOf(t *topology.Topology, graph map[string][]string) []api.Service {
	order, cycle := plan.Order(graph)
	if cycle != nil {
		order = slices.Sorted(maps.Keys(graph))
	}
	services := make([]api.Service, len(order))
	for i, name := range order {
		id, _ := t.ServiceNamed(name)
		services[i] = api.Service{ID: id, Name: name, Module: t.ServiceConfig(id).Module, Units: []api.Unit{}, DependsOn: graph[name]}
		units, _ := t.ServiceUnits(id)
		for _, u := range units {
			unit := api.Unit{ID: u.ID, Name: u.Name, Machine: u.Host}
			if u.Principal != "" {
				principal, _ := t.Unit(u.Principal)
				unit.Principal = principal.Name
			}
			services[i].Units = append(services[i].Units, unit)
		}
	}
	return services
}

func relationsOf(t *topology.Topology) []api.Relation {
	relations := []api.Relation{}
	for _, id := range t.Relations() {
		r, _ := t.Relation(id)
		doc := api.Relation{ID: id, Interface: r.Interface, Scope: string(r.Scope), Services: map[string]api.Member{}, Disabled: t.RelationConfig(id).Disabled}
		for service, m := range r.Members {
			doc.Services[nameOf(t, service)] = api.Member(m)
		}
		relations = append(relations, doc)
	}
	return relations
}

var bestFirst = []job.Verdict{"", job.OK, job.Changed, job.Pending, job.Drifted, job.Missing, job.Failed}

// assignVerdicts gives units and services their verdicts, and traces each failure to the dependents.
func assignVerdicts(services []api.Service, h health, graph map[string][]string) {
	neededBy, affected := plan.Reversed(graph), map[string][]string{}
	for i := range services {
		s := &services[i]
		for j, u := range s.Units {
			latest := h.of(u.Machine, s.Name)
			s.Units[j].Latest = latest
			if slices.Index(bestFirst, latest.Verdict) > slices.Index(bestFirst, s.Verdict) {
				s.Verdict = latest.Verdict
			}
		}
		if api.Failing(s.Verdict) {
			s.Dependents = plan.Reach(neededBy, s.Name, nil)
			for _, name := range s.Dependents {
				affected[name] = append(affected[name], s.Name)
			}
		}
	}
	for i, s := range services {
		services[i].AffectedBy = affected[s.Name]
	}
}

func machinesOf(declared []string, h health, services []api.Service) []api.Machine {
	units := map[string][]string{}
	for _, s := range services {
		for _, u := range s.Units {
			units[u.Machine] = append(units[u.Machine], u.Name)
		}
	}
	ids := slices.AppendSeq(slices.Clone(declared), maps.Keys(h.machines))
	slices.Sort(ids)
	machines := []api.Machine{}
	for _, id := range slices.Compact(ids) {
		c := h.machines[id]
		m := api.Machine{ID: id, Master: c.Master, Syndic: c.Syndic, Units: append([]string{}, units[id]...), Latest: h.of(id, "")}
		_, m.Declared = slices.BinarySearch(declared, id)
		if !c.Seen.IsZero() {
			m.LastSeen = new(api.TimeOf(c.Seen))
		}
		machines = append(machines, m)
	}
	return machines
}
