package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
)

// References can double a value at each service, so one instance's options are
// bounded, and so is all the text that they make.
const maxOptions, maxWritten = 16 << 20, 256 << 20

// An expander replaces the references in one service's options.
type expander struct {
	*planner
	service *Service
	current *Instance
	// shared holds the references that give the same on every node.
	shared map[string]*input.Node
}

func (p *planner) expandOptions(s *Service) {
	e := expander{planner: p, service: s, shared: map[string]*input.Node{}}
	expanded := make([]*input.Node, len(s.Instances))
	for i := 0; i < len(expanded) && p.failure == nil; i++ {
		e.current = s.Instances[i]
		expanded[i] = e.expand(e.current.Options)
		if expanded[i].Size() > maxOptions {
			p.failf(s.definition, InvalidReference, "the options of %s come to more than %d MiB: refer to less", s.ID, maxOptions>>20)
		}
	}
	// Until now the service has seen its own options as they were written.
	for i, instance := range s.Instances {
		instance.Options = expanded[i]
	}
	s.listed = nil
}

// isDynamic reports whether any string in n has "${".
func (p *planner) isDynamic(n *input.Node) bool {
	if !n.IsMap() && !n.IsList() {
		return strings.Contains(n.Text(), "${")
	}
	dynamic, known := p.dynamic[n]
	if !known {
		dynamic = slices.ContainsFunc(n.Items(), p.isDynamic) || slices.ContainsFunc(n.Fields(), func(f input.Field) bool { return p.isDynamic(f.Value) })
		p.dynamic[n] = dynamic
	}
	return dynamic
}

func (e *expander) expand(n *input.Node) *input.Node {
	switch {
	case !e.isDynamic(n) || e.failure != nil:
		return n
	case n.IsMap():
		fields := slices.Clone(n.Fields())
		for i, f := range fields {
			fields[i].Value = e.expand(f.Value)
		}
		return input.Map(fields...)
	case n.IsList():
		return input.List(api.List(n.Items(), e.expand)...)
	}
	expanded, err := e.expandText(n.Text())
	if err != nil {
		e.failf(n, InvalidReference, "in the options of %s on %s, %v", e.service.ID, e.current.Node.ID, err)
		return n
	}
	return expanded
}

func (e *expander) expandText(text string) (*input.Node, error) {
	var out strings.Builder
	for rest := text; ; {
		before, after, found := strings.Cut(rest, "${")
		if literal, escaped := strings.CutSuffix(before, "$"); found && escaped {
			out.WriteString(literal + "${")
			rest = after
			continue
		}
		out.WriteString(before)
		if !found {
			e.written += out.Len()
			return input.String(out.String()), nil
		}
		path, after, closed := strings.Cut(after, "}")
		if !closed {
			return nil, errors.New("a ${ is never closed: add the }, or write $${ for a literal one")
		}
		switch value, err := e.lookUp(path); {
		case err != nil:
			return nil, fmt.Errorf("${%.200s} %w", path, err)
		case len(path)+len("${}") == len(text):
			return value, nil
		case !value.IsScalar():
			return nil, fmt.Errorf("${%s} is %s, and only a string, a number or a boolean fits inside text: make it the whole value", path, value.Describe())
		case e.written+out.Len()+value.Size() > maxWritten || out.Len()+value.Size() > maxOptions:
			return nil, fmt.Errorf("${%s} makes more text than a plan may have: refer to less", path)
		default:
			out.WriteString(value.Text())
		}
		rest = after
	}
}

func (e *expander) lookUp(path string) (*input.Node, error) {
	if value, ok := e.shared[path]; ok {
		return value, nil
	}
	segments := strings.Split(path, ".")
	root, rest := segments[0], segments[1:]
	var from *input.Node
	// ofSelf is true where the path leads to the service's own instances.
	ofSelf, shared := false, true
	switch root {
	case "cluster":
		from = input.String(e.service.Cluster)
	case "service":
		from = input.String(e.service.Name)
	case "node":
		from, shared = e.current.Node.facts, false
	case "options":
		from, rest, ofSelf, shared = e.service.show(e.current), segments, true, false
	case "instances":
		from, ofSelf = e.service.list(), true
	case "deps":
		d, err := e.dep(rest)
		if err != nil {
			return nil, err
		}
		from = d.show(e.current.Node)
		if from == nil {
			return input.Null(), nil
		}
		rest, ofSelf, shared = rest[1:], d.Target == e.service, !d.Local
	default:
		roots := []string{"cluster", "service", "node", "options", "instances", "deps"}
		return nil, fmt.Errorf("has an unknown root: %s", suggest(root, roots, "start with one of "+strings.Join(roots, ", ")+", or write $${ for a literal ${"))
	}
	value, err := walk(from, rest)
	if err != nil {
		return nil, err
	}
	if from.IsList() && len(rest) > 0 {
		rest = rest[1:]
	}
	if ofSelf && (len(rest) == 0 || rest[0] == "options") && e.isDynamic(value) {
		return nil, errors.New("reads an option of the same service that has a ${ itself: write that one's content here")
	}
	if shared {
		e.shared[path] = value
	}
	return value, nil
}

func (e *expander) dep(path []string) (*Dep, error) {
	if len(path) == 0 {
		return nil, errors.New("names no dependency: write deps.NAME")
	}
	var names []string
	for _, d := range e.service.Deps {
		names = append(names, d.Name)
		if d.Name == path[0] {
			return d, nil
		}
	}
	return nil, fmt.Errorf("names no dependency of this service: %s", suggest(path[0], names, "add it under deps"))
}

func walk(n *input.Node, path []string) (*input.Node, error) {
	if len(path) == 0 {
		return n, nil
	}
	step, rest := path[0], path[1:]
	switch index, err := strconv.ParseUint(step, 10, 31); {
	case n.IsMap() && n.Get(step) != nil:
		return walk(n.Get(step), rest)
	case n.IsMap():
		return nil, fmt.Errorf("finds no %.60q: %s", step, suggest(step, keysOf(n), fmt.Sprintf("there is %.200s", cmp.Or(strings.Join(keysOf(n), ", "), "nothing"))))
	case !n.IsList():
		return nil, fmt.Errorf("looks for %.60q in a value that is %s: end the path before that", step, n.Describe())
	case step == "*":
		items := slices.Clone(n.Items())
		for i, item := range items {
			if items[i], err = walk(item, rest); err != nil {
				return nil, err
			}
		}
		return input.List(items...), nil
	case err != nil:
		return nil, fmt.Errorf("looks for %.60q in a list: put a number or * before it, or make the dependency single or local", step)
	case int(index) >= len(n.Items()):
		return nil, fmt.Errorf("looks for item %d in a list of %d: count from 0", index, len(n.Items()))
	default:
		return walk(n.Items()[index], rest)
	}
}

// show returns an instance as references see it.
func (s *Service) show(i *Instance) *input.Node {
	return input.Map(
		input.Field{Key: "cluster", Value: input.String(s.Cluster)}, input.Field{Key: "node", Value: i.Node.facts},
		input.Field{Key: "options", Value: i.Options}, input.Field{Key: "service", Value: input.String(s.Name)},
	)
}

func (s *Service) list() *input.Node {
	if s.listed == nil {
		s.listed = input.List(api.List(s.Instances, s.show)...)
	}
	return s.listed
}

// show returns what the dependency gives an instance on a node, or nil.
func (d *Dep) show(node *Node) *input.Node {
	switch given := d.Given(node); {
	case d.Disabled, (d.Single || d.Local) && given == nil:
		return nil
	case d.Single, d.Local:
		return d.Target.show(given[0])
	}
	return d.Target.list()
}

// Given returns the instances that the dependency gives one on a node.
func (d *Dep) Given(node *Node) []*Instance {
	if d.Disabled {
		return nil
	} else if !d.Local {
		return d.Target.Instances
	} else if i := d.Target.On(node); i != nil {
		return []*Instance{i}
	}
	return nil
}
