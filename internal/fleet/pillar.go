package fleet

import (
	"cmp"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/projections/topology"
)

// Roles returns the services that run on a machine, by name, each with its
// options and its dependencies. A machine that is not declared has none.
func Roles(t *topology.Topology, machine string) map[string]api.Role {
	x := describer{t, map[string]topology.ServiceConfig{}}
	roles := map[string]api.Role{}
	for _, u := range x.unitsOn(machine) {
		name := nameOf(t, u.Service)
		if _, ok := roles[name]; ok {
			continue // the oldest unit speaks for several on one machine
		}
		role := api.Role{Instance: x.instance(u), Module: x.config(u.Service).Module, Deps: map[string]any{}}
		for _, d := range dependenciesOf(t, u.Service) {
			role.Deps[d.name] = x.given(d, machine)
		}
		roles[name] = role
	}
	return roles
}

type describer struct {
	t       *topology.Topology
	configs map[string]topology.ServiceConfig
}

func (x describer) config(service string) topology.ServiceConfig {
	if _, ok := x.configs[service]; !ok {
		x.configs[service] = x.t.ServiceConfig(service)
	}
	return x.configs[service]
}

// unitsOn returns the units that run on a machine, those of each service oldest first.
func (x describer) unitsOn(machine string) (units []topology.Unit) {
	assigned, _ := x.t.MachineUnits(machine)
	for _, principal := range assigned {
		for _, id := range append(x.t.Subordinates(principal), principal) {
			u, _ := x.t.Unit(id)
			units = append(units, u)
		}
	}
	slices.SortStableFunc(units, func(a, b topology.Unit) int { return a.Sequence - b.Sequence })
	return units
}

// given returns what a dependency gives a unit on a machine.
func (x describer) given(d dependency, machine string) any {
	if d.Local || d.Single != "" {
		if !d.Local {
			machine = d.Single
		}
		for _, u := range x.unitsOn(machine) {
			if u.Service == d.target {
				return x.instance(u)
			}
		}
		return nil
	}
	units, _ := x.t.ServiceUnits(d.target)
	slices.SortStableFunc(units, func(a, b topology.Unit) int { return cmp.Compare(a.Host, b.Host) })
	all := []api.Instance{}
	for _, u := range units {
		if u.Host != "" {
			all = append(all, x.instance(u))
		}
	}
	return all
}

func (x describer) instance(u topology.Unit) api.Instance {
	i := api.Instance{Service: nameOf(x.t, u.Service), Unit: u.Name, Node: x.t.MachineConfig(u.Host), Options: msgpack.MapOf()}
	if cluster, service, ok := strings.Cut(i.Service, ":"); ok {
		i.Cluster, i.Service = cluster, service
	}
	i.Node = msgpack.Set(i.Node, "id", msgpack.FromText(u.Host))
	if common := x.config(u.Service).Options; len(common) > 0 {
		i.Options = common
	}
	for key, value := range msgpack.Pairs(x.t.UnitConfig(u.ID)) {
		i.Options = msgpack.Set(i.Options, msgpack.Text(key), value)
	}
	return i
}
