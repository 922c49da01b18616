package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/fleet/plan"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/topology"
)

// Overview returns the topology, with the verdict of each unit and every minion
// that jobs have shown.
func Overview(ctx context.Context, store *projections.Store) (o api.Overview, _ error) {
	var declared []string
	var graph map[string][]string
	err := topology.Read(ctx, store, topology.Now, func(t *topology.Topology, r topology.Revision) error {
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
	for _, s := range o.Services {
		for _, u := range s.Units {
			hosted[u.Machine] = append(hosted[u.Machine], s.Name)
		}
	}
	healths, err := job.MachineHealths(ctx, store, hosted)
	assignVerdicts(o.Services, healths, graph)
	o.Machines = machinesOf(declared, healths, o.Services)
	return o, err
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
func assignVerdicts(services []api.Service, healths map[string]job.MachineHealth, graph map[string][]string) {
	neededBy, affected := plan.Reversed(graph), map[string][]string{}
	for i := range services {
		s := &services[i]
		for j, u := range s.Units {
			latest := latestOf(healths[u.Machine].Services[s.Name])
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

func machinesOf(declared []string, healths map[string]job.MachineHealth, services []api.Service) []api.Machine {
	units := map[string][]string{}
	for _, s := range services {
		for _, u := range s.Units {
			units[u.Machine] = append(units[u.Machine], u.Name)
		}
	}
	ids := slices.AppendSeq(slices.Clone(declared), maps.Keys(healths))
	slices.Sort(ids)
	machines := []api.Machine{}
	for _, id := range slices.Compact(ids) {
		c := healths[id]
		m := api.Machine{ID: id, Master: c.Master, Syndic: c.Syndic, Units: append([]string{}, units[id]...), Latest: latestOf(c.Latest)}
		_, m.Declared = slices.BinarySearch(declared, id)
		if !c.Seen.IsZero() {
			m.LastSeen = new(api.TimeOf(c.Seen))
		}
		machines = append(machines, m)
	}
	return machines
}

// latestOf returns the document of run, which may be nil.
func latestOf(run *job.Run) api.Latest {
	if run == nil {
		return api.Latest{}
	}
	return api.Latest{Verdict: run.Verdict, Reason: run.Reason, JID: run.JID, Time: api.TimeOf(run.Time)}
}
