package notify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/fleet"
	"jobledger/projections/job"
	"jobledger/projections/topology"
)

// anyOf returns the test for some globs. With none, it passes everything.
func anyOf(globs []string) func(string) bool {
	var tests []func(string) bool
	for _, glob := range globs {
		tests = append(tests, input.Glob(glob))
	}
	return func(text string) bool {
		return tests == nil || slices.ContainsFunc(tests, func(matches func(string) bool) bool { return matches(text) })
	}
}

// functionsOf returns a job's function, or those of a compound job.
func functionsOf(j job.Summary) (all []string) {
	for item := range msgpack.Items(j.Fun) {
		all = append(all, msgpack.Text(item))
	}
	if all == nil {
		return []string{msgpack.Text(j.Fun)}
	}
	return all
}

// passesJob applies the filters by function and user.
func (r Receiver) passesJob(j job.Summary) bool {
	return anyOf(r.Users)(j.User) && slices.ContainsFunc(functionsOf(j), anyOf(r.Functions))
}

// minionFilter returns the test of the minions that the receiver cares for now. It cares for no retired one.
func (w *watcher) minionFilter(ctx context.Context) (func(string) bool, error) {
	inService, err := fleet.InService(ctx, w.Views, "")
	if err != nil {
		return nil, err
	}
	hosts, err := w.serviceHosts(ctx)
	matches := anyOf(w.Minions)
	return func(id string) bool { return inService(id) && matches(id) && (w.Services == nil || hosts[id]) }, err
}

// serviceHosts returns the machines of the receiver's services, which may be named without their clusters.
func (w *watcher) serviceHosts(ctx context.Context) (hosts map[string]bool, _ error) {
	if w.Services == nil {
		return nil, nil
	}
	err := topology.Read(ctx, w.Views, topology.Now, func(t *topology.Topology, _ topology.Revision) error {
		hosts = map[string]bool{}
		var unknown string
		for _, glob := range w.Services {
			matches, found := input.Glob(glob), false
			for _, id := range t.Services() {
				name, _ := t.ServiceName(id)
				if !matches(name) && !matches(name[strings.LastIndex(name, ":")+1:]) {
					continue
				}
				found = true
				machines, _ := t.ServiceHosts(id) // the service exists
				for _, machine := range machines {
					hosts[machine] = true
				}
			}
			if !found {
				unknown = fmt.Sprintf("no service in the topology matches %q; ledger topology show lists them", glob)
			}
		}
		w.unknownService.Store(&unknown)
		return nil
	})
	return hosts, err
}
