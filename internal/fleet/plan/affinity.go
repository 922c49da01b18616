package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
)

// A selection is the indexes of some nodes, each once.
type selection = []int

func (p *planner) place() {
	for _, s := range p.Services {
		for _, i := range p.nodesOf(s, s.definition) {
			s.Instances = append(s.Instances, &Instance{Node: p.Nodes[i]})
			p.Nodes[i].Services = append(p.Nodes[i].Services, s)
		}
	}
}

// nodesOf returns where a service runs, for the line that asks.
func (p *planner) nodesOf(s *Service, asker *input.Node) selection {
	if from := slices.Index(p.placing, s); from >= 0 {
		circle := api.List(append(p.placing[from:], s), idOf)
		p.failf(asker, DependencyCycle, "%s: place one of them by nodes or tags", strings.Join(circle, " is placed by "))
	}
	if s.placed || p.failure != nil {
		return s.nodes
	}
	p.placing = append(p.placing, s)
	var parts []selection
	if affinity := s.definition.Get("affinity"); !affinity.IsNull() {
		for _, rule := range itemsOf(affinity) {
			parts = append(parts, p.selectByRule(s, rule, "generic"))
		}
	}
	s.carried = s.placedBy != nil && !slices.ContainsFunc(parts, func(part selection) bool { return len(part) > 0 })
	for _, d := range s.placedBy {
		s.carried = s.carried && d.Local
		parts = append(parts, p.nodesOf(d.from, d.from.definition.Get("deps").Get(d.Name)))
	}
	s.nodes, s.placed, p.placing = p.combine("any", parts), true, p.placing[:len(p.placing)-1]
	return s.nodes
}

// combine returns the nodes that pass all, any or none of some tests, in order.
func (p *planner) combine(match string, tests []selection) (chosen selection) {
	passed := make([]int32, len(p.Nodes))
	for _, test := range tests {
		for _, i := range test {
			passed[i]++
		}
	}
	for i, n := range passed {
		if match == "all" && int(n) == len(tests) || match == "any" && n > 0 || match == "none" && n == 0 {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

func (p *planner) selectByRule(s *Service, rule *input.Node, defaultType string) selection {
	if !rule.IsMap() {
		p.failf(rule, InvalidAffinity, "an affinity of %s is %s: write a map such as {type: nodes, values: web01}", s.ID, rule.Describe())
		return nil
	}
	p.checkKeys(rule, "an affinity", ruleKeys)
	kind, values := defaultType, rule.Get("values")
	if given := rule.Get("type"); !given.IsNull() {
		kind = cmp.Or(given.Text(), given.Describe())
	}
	var tests []selection
	switch types := []string{"nodes", "tags", "services", "generic"}; {
	case kind == "":
		p.failf(rule, InvalidAffinity, "a nested affinity of %s has no type: give it one of %s", s.ID, strings.Join(types, ", "))
	case !slices.Contains(types, kind):
		p.failf(rule.Get("type"), UnsupportedAffinity, "an affinity of %s has the type %q: %s", s.ID, kind,
			suggest(kind, types, "use one of "+strings.Join(types, ", ")))
	case values.IsNull():
		p.failf(rule, InvalidAffinity, "an affinity of %s has no values: add them", s.ID)
	case kind == "generic" && !values.IsList():
		p.failf(values, InvalidAffinity, "the values of a generic affinity of %s are %s: write a list of rules, or give this one a type", s.ID, values.Describe())
	case kind == "generic":
		for _, nested := range values.Items() {
			tests = append(tests, p.selectByRule(s, nested, ""))
		}
		return p.combine(p.matchOf(s, rule, 0), tests)
	case kind == "tags" && !values.IsMap():
		p.failf(values, InvalidAffinity, "the values of a tags affinity of %s are %s: write {tag: value}", s.ID, values.Describe())
	case kind == "tags":
		for _, f := range values.Fields() {
			tests = append(tests, p.selectByTag(s, f.Key, f.Value))
		}
	case kind == "nodes":
		tests = p.testNodes(p.nameSet(s, values))
		if len(tests) > 1 && rule.Get("match").Text() == "all" {
			p.warnf(rule, "no node is all of %d: did you mean match: any?", len(tests))
		}
	default:
		tests = p.testServices(s, p.nameSet(s, values))
	}
	return p.combine(p.matchOf(s, rule, len(tests)), tests)
}

// matchOf returns how a rule or a condition combines its tests. With several, it has to say.
func (p *planner) matchOf(s *Service, n *input.Node, tests int) string {
	match := n.Get("match")
	if match.IsNull() && tests > 1 {
		p.failf(n, MatchRequired, "an affinity of %s has %d values and no match of their own: write {match: any, values: …}, or all or none", s.ID, tests)
	} else if !match.IsNull() && !slices.Contains([]string{"all", "any", "none"}, match.Text()) {
		p.failf(match, InvalidAffinity, "an affinity of %s has the match %s: write all, any or none", s.ID, match.Describe())
	}
	return cmp.Or(match.Text(), "all")
}

// nameSet reads a name, a list of names or {name: true}, and returns each name once.
func (p *planner) nameSet(s *Service, n *input.Node) (names []input.Field) {
	if n.IsMap() {
		for _, f := range n.Fields() {
			if on, _ := f.Value.Bool(); !on {
				p.failf(f.Value, InvalidAffinity, "%q in an affinity of %s is %s: write true, or leave it out", f.Key, s.ID, f.Value.Describe())
			}
		}
		return n.Fields()
	}
	for _, item := range itemsOf(n) {
		if !item.IsString() {
			p.failf(item, InvalidAffinity, "a name in an affinity of %s is %s: write a string, in quotes", s.ID, item.Describe())
		}
		names = append(names, input.Field{Key: item.Text(), Value: item})
	}
	return slices.CompactFunc(input.Map(names...).Fields(), func(a, b input.Field) bool { return a.Key == b.Key })
}

func (p *planner) testNodes(names []input.Field) (tests []selection) {
	for _, name := range names {
		tests = append(tests, p.nodesByName[name.Key])
		if p.nodesByName[name.Key] == nil {
			p.warnOfNode(name.Value, name.Key)
		}
	}
	return tests
}

func (p *planner) testServices(s *Service, names []input.Field) (tests []selection) {
	seen := map[string]bool{}
	for _, name := range names {
		id := name.Key
		if !strings.Contains(id, ":") {
			id = s.Cluster + ":" + id
		}
		if other := p.services[id]; other == nil {
			p.failf(name.Value, InvalidAffinity, "an affinity of %s names %s, which is no service: %s", s.ID, id, suggest(id, p.serviceIDs(), "declare it"))
		} else if !seen[id] {
			seen[id], tests = true, append(tests, p.nodesOf(other, name.Value))
		}
	}
	return tests
}

func (p *planner) selectByTag(s *Service, tag string, condition *input.Node) selection {
	values := condition
	if condition.IsMap() {
		p.checkKeys(condition, "the condition on the tag "+tag, conditionKeys)
		values = condition.Get("values")
	}
	var tests []selection
	if !values.IsNull() {
		for _, value := range p.nameSet(s, values) {
			tests = append(tests, p.nodesByTag[tag][value.Key])
			p.checkTag(value.Value, tag, value.Key)
		}
	}
	if tests == nil {
		p.failf(condition, InvalidAffinity, "the condition of %s on the tag %s has no values: give it one", s.ID, tag)
	}
	return p.combine(p.matchOf(s, condition, len(tests)), tests)
}

func (p *planner) checkTag(at *input.Node, tag, value string) {
	switch values := p.nodesByTag[tag]; {
	case p.quiet():
	case values == nil:
		p.warnf(at, "no node has the tag %.100q: %s", tag, suggest(tag, slices.Sorted(maps.Keys(p.nodesByTag)), "check its spelling"))
	case values[value] == nil:
		p.warnf(at, "no node has %.100q in its tag %.100q: %s", value, tag, suggest(value, slices.Sorted(maps.Keys(values)), "check its spelling"))
	}
}
