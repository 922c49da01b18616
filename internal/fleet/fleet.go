// Package fleet joins the views: how minions and services stand, whom to
// target, what each minion is told, and in which order a command rolls out.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/fleet/plan"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/topology"
)

// resolve returns the one of names that a person means: the same, or the only
// one that is the same without its cluster.
func resolve(given string, names []string) (string, error) {
	if slices.Contains(names, given) {
		return given, nil
	}
	switch found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasSuffix(name, ":"+given) }); len(found) {
	case 0:
		return "", fmt.Errorf("service %.200q: %w; there are [%.300s]", given, ledger.ErrNotFound, strings.Join(names, ", "))
	case 1:
		return found[0], nil
	default:
		return "", fmt.Errorf("%w: %q may be any of %s: name its cluster too", ledger.ErrInvalid, given, strings.Join(found, ", "))
	}
}

func nameOf(t *topology.Topology, service string) string {
	name, _ := t.ServiceName(service)
	return name
}

// findService returns the id of a service that is given by its name or its id.
func findService(t *topology.Topology, given string) (string, error) {
	if id, ok := t.ServiceNamed(given); ok {
		return id, nil
	} else if t.HasService(given) {
		return given, nil
	}
	name, err := resolve(given, api.List(t.Services(), func(id string) string { return nameOf(t, id) }))
	id, _ := t.ServiceNamed(name)
	return id, err
}

// Targets returns the machines of a service or a unit, given by its name or its id.
func Targets(t *topology.Topology, given string) (api.Targets, error) {
	name, number, ofUnit := strings.Cut(given, "/")
	service, err := findService(t, name)
	if err == nil && !ofUnit {
		hosts, err := t.ServiceHosts(service)
		return api.Targets{Name: nameOf(t, service), Minions: hosts}, err
	}
	id, _ := t.UnitNamed(nameOf(t, service) + "/" + number)
	if id == "" {
		id = given
	}
	switch u, absent := t.Unit(id); {
	case absent == nil && u.Host == "":
		return api.Targets{Name: u.Name, Minions: []string{}}, nil
	case absent == nil:
		return api.Targets{Name: u.Name, Minions: []string{u.Host}}, nil
	case ofUnit && !errors.Is(err, ledger.ErrInvalid):
		err = fmt.Errorf("unit %.200q: %w; ledger topology show --full lists them", given, ledger.ErrNotFound)
	}
	return api.Targets{}, err
}

// Tenures returns when each minion ran a service, which may be gone by now.
func Tenures(ctx context.Context, store *projections.Store, service string) ([]job.Tenure, error) {
	names, err := topology.ServiceNames(ctx, store)
	if err == nil {
		service, err = resolve(service, names)
	}
	if err != nil {
		return nil, err
	}
	held, err := topology.Tenures(ctx, store, service)
	return api.List(held, func(t topology.Tenure) job.Tenure { return job.Tenure{Minion: t.Machine, From: t.From, Until: t.Until} }), err
}

// A dependency is a relation, as its client or its peer sees it.
type dependency struct {
	name, target string
	topology.RelationConfig
}

func dependenciesOf(t *topology.Topology, service string) (deps []dependency) {
	joined, _ := t.ServiceRelations(service)
	for _, r := range joined {
		member := r.Members[service]
		d := dependency{member.Name, map[string]string{topology.Client: r.Holder(topology.Server), topology.Peer: service}[member.Role], t.RelationConfig(r.ID)}
		if d.target != "" && !d.Disabled {
			deps = append(deps, d)
		}
	}
	return deps
}

// Cycle returns the names of services of which each needs the next, and the last is
// the first. It returns nil if there are none.
func Cycle(t *topology.Topology) []string {
	_, cycle := plan.Order(needs(t))
	return cycle
}

// needs returns, by name, the other services that each depends on.
func needs(t *topology.Topology) map[string][]string {
	graph := map[string][]string{}
	for _, id := range t.Services() {
		names := []string{}
		for _, d := range dependenciesOf(t, id) {
			if d.target != id {
				names = append(names, nameOf(t, d.target))
			}
		}
		slices.Sort(names)
		graph[nameOf(t, id)] = slices.Compact(names)
	}
	return graph
}
