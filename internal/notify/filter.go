package notify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/internal/fleet"
	"jobledger/internal/result"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/topology"
)

// anyOf returns the test for some globs. With none, it passes everything.
func anyOf(globs []string) func(string) bool {
	tests := api.List(globs, input.Glob)
	return func(text string) bool {
		return len(tests) == 0 || slices.ContainsFunc(tests, func(matches func(string) bool) bool { return matches(text) })
	}
}

// passesJob applies the filters by function and user.
func (r Receiver) passesJob(j job.Summary) bool {
	return anyOf(r.Users)(j.User) && slices.ContainsFunc(result.Functions(j.Fun), anyOf(r.Functions))
}

// minionFilter returns the test of the minions that the receiver cares for now. It cares for no retired one.
func (w *watcher) minionFilter(ctx context.Context) (func(string) bool, error) {
	inService, err := fleet.InService(ctx, w.Views, "")
	if err != nil {
		return nil, err
	}
	hosts, _, err := w.serviceHosts(ctx)
	matches := anyOf(w.Minions)
	return func(id string) bool { return inService(id) && matches(id) && (w.Services == nil || hosts[id]) }, err
}

// serviceHosts returns the machines of the receiver's services, which may be named without their clusters,
// and a glob that matches no service if there is one.
func (w *watcher) serviceHosts(ctx context.Context) (hosts map[string]bool, unknown string, _ error) {
	if w.Services == nil {
		return nil, "", nil
	}
	err := topology.Read(ctx, w.Views, topology.Now, func(t *topology.Topology, _ topology.Revision) error {
		hosts, unknown = map[string]bool{}, ""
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
				unknown = glob
			}
		}
		return nil
	})
	return hosts, unknown, err
}

// reviewFilters now and then looks for a filter that passes nothing, as a mistyped one does.
func (w *watcher) reviewFilters(ctx context.Context) {
	if !w.reviews.due() {
		return
	}
	defer w.reviews.done(time.Now(), 10*time.Second)
	ctx, cancel := context.WithTimeout(projections.Impatient(ctx), time.Second)
	defer cancel()
	some := func(only func(string) bool) (bool, error) {
		found, _, err := job.Minions(ctx, w.Views, job.MinionQuery{Page: projections.Page{Limit: 1}, Only: only})
		return len(found) > 0, err
	}
	_, service, err := w.serviceHosts(ctx)
	var mistake string
	if service != "" {
		mistake = fmt.Sprintf("no service in the topology matches %q; ledger topology show lists them", service)
	} else if err == nil && w.Minions != nil {
		var matched bool
		matched, err = some(anyOf(w.Minions))
		if fleetKnown, _ := some(nil); fleetKnown && !matched {
			mistake = fmt.Sprintf("no minion matches %q; give globs for their ids, which ledger minion list shows", w.Minions)
		}
	}
	if err == nil {
		w.mistake.Store(&mistake)
	}
}
