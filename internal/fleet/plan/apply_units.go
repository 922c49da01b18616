package plan

import (
	"cmp"
	"slices"

	"jobledger/projections/topology"
)

// matchUnits gives each instance the unit that it has already, and removes the
// other units. Dependents come first, since their units are the principals.
func (a *applier) matchUnits() {
	inside := map[*Instance]bool{} // those that the plan makes subordinates
	fitting := map[string]bool{}
	for _, s := range slices.Backward(a.Services) {
		onHost := map[string][]topology.Unit{}
		units, _ := a.t.ServiceUnits(a.ids[s])
		for _, u := range units {
			onHost[u.Host] = append(onHost[u.Host], u)
		}
		for _, i := range s.Instances {
			carriers := slices.DeleteFunc(s.carriers(i.Node), func(c *Instance) bool { return inside[c] })
			inside[i] = len(carriers) > 0
			fits := func(u topology.Unit) bool {
				if u.Principal == "" {
					return !inside[i]
				}
				return fitting[u.Principal] && slices.ContainsFunc(carriers, func(c *Instance) bool { return a.units[c] == u.Principal })
			}
			present := onHost[i.Node.ID]
			if at := slices.IndexFunc(present, fits); at >= 0 {
				a.units[i], fitting[present[at].ID] = present[at].ID, true
			} else if len(present) > 0 && !a.prune {
				// It is in the wrong container, and only a new unit could be in the right one.
				a.units[i] = present[0].ID
			}
		}
	}

	var stale []topology.Unit
	for _, service := range a.t.Services() {
		units, _ := a.t.ServiceUnits(service)
		stale = append(stale, slices.DeleteFunc(units, func(u topology.Unit) bool { return fitting[u.ID] })...)
	}
	slices.SortStableFunc(stale, func(u, v topology.Unit) int { return cmp.Compare(v.Principal, u.Principal) }) // subordinates first
	for _, u := range stale {
		service, _ := a.t.ServiceName(u.Service)
		a.remove("units", service, cmp.Or(u.Host, u.Name), func() error { return a.t.RemoveUnit(u.Service, u.ID) })
	}
}

// carriers returns the instances on a node that could contain that of s.
func (s *Service) carriers(node *Node) (instances []*Instance) {
	if !s.carried {
		return nil
	}
	for _, other := range node.Services {
		if slices.ContainsFunc(other.Deps, func(d *Dep) bool { return d.Target == s && d.Auto && !d.Disabled }) && other != s {
			instances = append(instances, other.On(node))
		}
	}
	return instances
}

func (a *applier) addUnits() {
	for _, s := range slices.Backward(a.Services) {
		for _, i := range s.Instances {
			if a.units[i] == "" {
				a.units[i] = unused(s.ID+"@"+i.Node.ID, a.t.HasUnit)
				a.fresh[a.units[i]] = true
				a.check(s.definition.Line, a.addUnit(s, a.units[i], i.Node))
				a.note("add", "units", s.ID, i.Node.ID)
			}
		}
	}
}

func (a *applier) addUnit(s *Service, id string, node *Node) error {
	for _, c := range s.carriers(node) {
		if principal, _ := a.t.Unit(a.units[c]); principal.Principal == "" {
			_, err := a.t.AddSubordinate(a.ids[s], id, principal.ID)
			return err
		}
	}
	_, err := a.t.AddUnit(a.ids[s], id)
	return cmp.Or(err, a.t.AssignUnit(a.ids[s], id, node.ID))
}
