package scope

import (
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
)

// overview keeps the services that run on a minion which the token sees, and the relations among those.
func (s *Scope) overview(o *api.Overview) bool {
	o.Damage = vague(o.Damage)
	o.Machines = each(o.Machines, func(m *api.Machine) bool {
		s.reason(m.Verdict, &m.Reason)
		return s.Sees(m.ID)
	})
	kept := map[string]bool{}
	o.Services = each(o.Services, func(service *api.Service) bool {
		service.Units = each(service.Units, func(u *api.Unit) bool {
			s.reason(u.Verdict, &u.Reason)
			return s.Sees(u.Machine)
		})
		kept[service.Name] = s.Only == nil || len(service.Units) > 0
		return kept[service.Name]
	})
	isKept := func(name *string) bool { return kept[*name] }
	for i := range o.Services {
		service := &o.Services[i]
		service.DependsOn, service.Dependents, service.AffectedBy = each(service.DependsOn, isKept), each(service.Dependents, isKept), each(service.AffectedBy, isKept)
	}
	o.Relations = slices.DeleteFunc(o.Relations, func(r api.Relation) bool {
		for name := range r.Services {
			if !kept[name] {
				return true
			}
		}
		return false
	})
	return true
}

// pillar leaves out the dependencies that run on other minions.
func (s *Scope) pillar(p *api.Pillar) bool {
	seen := func(i *api.Instance) bool { return s.Sees(msgpack.Text(i.Node.Get("id"))) }
	for _, role := range p.Services {
		for name, dep := range role.Deps {
			role.Deps[name] = nil
			if all, ok := dep.([]api.Instance); ok {
				role.Deps[name] = each(all, seen)
			} else if i, ok := dep.(api.Instance); ok && seen(&i) {
				role.Deps[name] = i
			}
		}
		if !seen(&role.Instance) {
			return false
		}
	}
	return !s.NoResults
}
