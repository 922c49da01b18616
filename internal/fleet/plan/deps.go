package plan

import (
	"cmp"
	"slices"
	"strings"

	"jobledger/internal/encoding/input"
)

func (d *Dep) String() string { return "the dependency " + d.Name + " of " + d.from.ID }

func (p *planner) readDep(s *Service, name string, n *input.Node) *Dep {
	d := &Dep{Name: name, from: s, line: n.Line}
	p.checkKeys(n, "the dependency "+name, depKeys)
	text := func(key string) string {
		v := n.Get(key)
		if !v.IsNull() && !v.IsString() {
			p.failf(v, InvalidService, "%s of %s is %s: write a name, in quotes", key, d, v.Describe())
		}
		return v.Text()
	}
	flag := func(key string) bool {
		on, ok := n.Get(key).Bool()
		if v := n.Get(key); !ok && !v.IsNull() {
			p.failf(v, InvalidService, "%s of %s is %s: write true or false", key, d, v.Describe())
		}
		return on
	}
	d.module, d.Service = text("module"), text("service")
	if d.module == "" && d.Service == "" {
		p.failf(n, UnidentifiedDependency, "%s names no target: give it a module or a service; to switch it off, add disabled: true", d)
	}
	prefix := ""
	if cluster, service, ok := strings.Cut(d.Service, ":"); ok {
		prefix, d.Service = cluster, service
	}
	d.Cluster = cmp.Or(text("cluster"), prefix, s.Cluster)
	d.Required, d.Local, d.Single, d.Auto, d.Disabled = flag("required"), flag("local"), flag("single"), flag("auto"), flag("disabled")
	return d
}

// createAutomatic adds the services that auto dependencies call for, and then
// those that theirs do.
func (p *planner) createAutomatic() {
	for i := 0; i < len(p.Services) && p.failure == nil; i++ {
		for _, d := range p.Services[i].Deps {
			switch id := d.Cluster + ":" + cmp.Or(d.Service, d.module); {
			case !d.Auto || d.Disabled:
			case p.clusters.Get(d.Cluster) == nil:
				p.failUnknownCluster(d)
			case d.Service != "" && p.services[id] == nil:
				p.failAt(d.line, AutoServiceMissing, "%s names the service %s, and auto creates one only for a module: %s", d, id,
					suggest(id, p.serviceIDs(), "declare it, or name a module instead"))
			case d.Service != "", p.users[[2]string{d.Cluster, d.module}] != nil:
			case p.services[id] != nil:
				p.failAt(d.line, InvalidService, "%s would create %s, which exists and uses the module %q: rename that service", d, id, p.services[id].Module)
			default:
				p.addService(d.Cluster, d.module, moduleOnly(d.module, d.line))
			}
		}
	}
}

func (p *planner) failUnknownCluster(d *Dep) {
	p.failAt(d.line, UnknownCluster, "%s is in the cluster %q, which is not defined: %s", d, d.Cluster,
		suggest(d.Cluster, keysOf(p.clusters), "add it under clusters"))
}

func (p *planner) resolveDeps() {
	for _, s := range p.Services {
		for _, d := range s.Deps {
			p.resolve(d)
			if d.Target == nil {
				p.lacksTarget(d)
			} else if d.Auto && !d.Disabled && d.Target != s {
				d.Target.placedBy = append(d.Target.placedBy, d)
			}
		}
	}
}

func (p *planner) resolve(d *Dep) {
	switch users := p.users[[2]string{d.Cluster, d.module}]; {
	case d.Service != "":
		d.Target = p.services[d.Cluster+":"+d.Service]
	case len(users) == 1:
		d.Target, d.Service = users[0], users[0].Name
	case len(users) > 1:
		p.failAt(d.line, AmbiguousDependency, "%s names the module %q, which both %s and %s use: name one with service", d, d.module, users[0].ID, users[1].ID)
	}
}

func (p *planner) lacksTarget(d *Dep) {
	// A name alone is a module's, which is easily taken for a service's.
	wanted, hint := "service "+d.Cluster+":"+d.Service, nearest(d.Cluster+":"+d.Service, p.serviceIDs())
	if d.Service == "" {
		wanted, hint = "service with the module "+d.module+" in "+d.Cluster, nearest(d.Cluster+":"+d.module, p.serviceIDs())
		for _, s := range p.Services {
			if s.Cluster == d.Cluster && nearest(d.module, []string{s.Module}) != "" {
				hint = s.ID
			}
		}
	}
	fix := "declare one, or drop required"
	if hint != "" {
		fix = "did you mean {service: \"" + hint + "\"}?"
	}
	switch {
	case d.Required && p.clusters.Get(d.Cluster) == nil:
		p.failUnknownCluster(d)
	case d.Required:
		p.failAt(d.line, RequiredDependency, "%s is required, and there is no %s: %s", d, wanted, fix)
	case hint != "" && !d.Disabled:
		p.warnf(d.from.definition.Get("deps").Get(d.Name), "%s is disabled, since there is no %s: %s", d, wanted, fix)
	}
	d.Disabled = true
}

func (p *planner) order() {
	needs := map[string][]string{}
	for _, s := range p.Services {
		needs[s.ID] = s.Needs()
	}
	order, cycle := Order(needs)
	if cycle != nil {
		deps := p.services[cycle[0]].Deps
		first := deps[slices.IndexFunc(deps, func(d *Dep) bool { return !d.Disabled && d.Target.ID == cycle[1] })]
		p.failAt(first.line, DependencyCycle, "%s: remove or disable one of these dependencies", strings.Join(cycle, " needs "))
	}
	for i, id := range order {
		p.Services[i] = p.services[id]
	}
}

// checkDeps holds each dependency against the placement.
func (p *planner) checkDeps() {
	for _, s := range p.Services {
		for _, d := range s.Deps {
			if d.Required && d.Local {
				if i := slices.IndexFunc(s.Instances, func(i *Instance) bool { return d.Target.On(i.Node) == nil }); i >= 0 {
					p.failAt(d.line, RequiredLocalDependency, "%s is required and local, and %s does not run on %s: place it there, or add auto: true",
						d, d.Target.ID, s.Instances[i].Node.ID)
				}
			}
			if d.Single && !d.Disabled && len(s.Instances) > 0 && len(d.Target.Instances) != 1 {
				p.failAt(d.line, SingleDependency, "%s is single, and %s has %d instances: place exactly one, or drop single", d, d.Target.ID, len(d.Target.Instances))
			}
		}
	}
}
