package plan

import (
	"maps"
	"slices"
	"strings"

	"jobledger/internal/encoding/input"
)

func (p *planner) readServices() {
	for _, c := range p.clusters.Fields() {
		cluster := p.entity(c.Value, InvalidCluster, "cluster "+c.Key)
		if strings.Contains(c.Key, ":") {
			p.failf(cluster, InvalidCluster, "the cluster %q has a colon in its name: rename it", c.Key)
		}
		p.checkKeys(cluster, "cluster "+c.Key, clusterKeys)
		p.wantMap(cluster.Get("services"), InvalidCluster, "services of cluster "+c.Key)
		for _, s := range cluster.Get("services").Fields() {
			p.addService(c.Key, s.Key, p.entity(s.Value, InvalidService, "service "+c.Key+":"+s.Key))
		}
	}
}

func (p *planner) addService(cluster, name string, declared *input.Node) {
	s := &Service{ID: cluster + ":" + name, Cluster: cluster, Name: name, Module: name}
	if strings.Contains(name, ":") {
		p.failf(declared, InvalidService, "the service %q has a colon in its name: rename it", name)
	}
	named := declared.Get("module")
	if !named.IsNull() {
		s.Module = named.Text()
		if !named.IsString() {
			p.failf(named, InvalidService, "the module of %s is %s: name one under modules", s.ID, named.Describe())
		}
	}
	module := p.modules.Get(s.Module)
	if module == nil && !named.IsNull() {
		p.failf(named, UnknownModule, "%s uses the module %q, which is not defined: %s", s.ID, s.Module,
			suggest(s.Module, keysOf(p.modules), "add it under modules"))
	} else if module != nil && !module.IsMap() {
		p.failf(module, InvalidModule, "module %s is %s: write a map, such as {}", s.Module, module.Describe())
	}
	p.checkKeys(module, "module "+s.Module, serviceKeys)
	p.checkKeys(declared, "service "+s.ID, serviceKeys)

	s.definition = input.Merge(spelledOut(module), spelledOut(declared))
	for _, key := range []string{"deps", "options", "nodes"} {
		p.wantMap(s.definition.Get(key), InvalidService, key+" of "+s.ID)
	}
	for _, f := range s.definition.Get("deps").Fields() {
		s.Deps = append(s.Deps, p.readDep(s, f.Key, f.Value))
	}
	s.Commands = p.readCommands(s)
	users := [2]string{cluster, s.Module}
	p.Services, p.services[s.ID], p.users[users] = append(p.Services, s), s, append(p.users[users], s)
}

// spelledOut returns a definition with {module: name} for each dependency that
// is only a name.
func spelledOut(definition *input.Node) *input.Node {
	var deps []input.Field
	for _, f := range definition.Get("deps").Fields() {
		if f.Value.IsString() {
			deps = append(deps, input.Field{Key: f.Key, Value: moduleOnly(f.Value.Text(), f.Value.Line)})
		}
	}
	if deps == nil {
		return definition
	}
	over := input.Field{Key: "deps", Value: input.Map(deps...).At(definition.Get("deps").Line)}
	return input.Merge(definition, input.Map(over).At(definition.Line))
}

func moduleOnly(name string, line int) *input.Node {
	return input.Map(input.Field{Key: "module", Value: input.String(name).At(line)}).At(line)
}

func (p *planner) readCommands(s *Service) *input.Node {
	p.wantMap(s.definition.Get("commands"), InvalidCommand, "commands of "+s.ID)
	var commands []input.Field
	for _, f := range s.definition.Get("commands").Fields() {
		steps := itemsOf(f.Value)
		for _, step := range steps {
			if !step.IsString() && !step.IsMap() {
				p.failf(step, InvalidCommand, "a step of %s's command %s is %s: write a Salt function, or a map with fun, arg and kwarg",
					s.ID, f.Key, step.Describe())
			}
			if strings.ContainsAny(step.Text(), " \t") {
				p.warnf(step, "the step %.60q is no Salt function, so no rollout will take it: write {fun: …, arg: […]}", step.Text())
			}
			p.checkKeys(step, "a step of the command "+f.Key, stepKeys)
		}
		commands = append(commands, input.Field{Key: f.Key, Value: input.List(steps...)})
	}
	return input.Map(commands...)
}

// itemsOf takes a lone value for a list of one.
func itemsOf(n *input.Node) []*input.Node {
	if n.IsList() {
		return n.Items()
	}
	return []*input.Node{n}
}

func (p *planner) serviceIDs() []string { return slices.Sorted(maps.Keys(p.services)) }

// checkModules warns of a module that a service has missed by a letter: one that
// is merely defaulted need not be defined.
func (p *planner) checkModules() {
	unused := slices.DeleteFunc(keysOf(p.modules), func(name string) bool {
		return slices.ContainsFunc(p.Services, func(s *Service) bool { return s.Module == name })
	})
	for _, s := range p.Services {
		if meant := nearest(s.Module, unused); meant != "" && p.modules.Get(s.Module) == nil {
			p.warnf(s.definition, "%s has no module, and nothing uses the module %q: is one of them misspelt?", s.ID, meant)
		}
	}
}
