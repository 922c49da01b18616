// Package plan turns a fleet file into a plan: which services run on which
// nodes, with which options, in which order. docs/reference/fleet-file.md has the rules.
// It is pure, and so is bringing a topology in line with a plan.
package plan

import (
	"cmp"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
)

// A Plan is what a fleet file asks for.
type Plan struct {
	// Services are in the order in which they start, and Nodes by id.
	Services []*Service
	Nodes    []*Node
	// Warnings are by line.
	Warnings []api.Problem

	file     string
	nodes    map[string]*Node // by id
	misspelt *api.Problem
}

// A Service is one service of a cluster. Its ID is "cluster:name".
type Service struct {
	ID, Cluster, Name, Module string
	// Deps are by name, and Instances by node.
	Deps      []*Dep
	Instances []*Instance
	// Commands maps names to lists of steps.
	Commands *input.Node

	// definition is the service's own, merged over its module's.
	definition *input.Node
	// placedBy are the dependencies that place it wherever their services run.
	placedBy []*Dep
	// nodes are those of its instances, once it is placed.
	nodes  selection
	placed bool
	// carried is true if only dependencies that are auto and local place it. Its
	// units are then subordinates, where the model allows.
	carried bool
	// listed caches its instances, as references see them.
	listed *input.Node
}

// A Dep is a dependency of a service, under a name of its own.
type Dep struct {
	Name string
	// Cluster and Service name the target. Service is empty if none has the module.
	Cluster, Service string
	// Target is nil if there is none.
	Target                                  *Service
	Required, Local, Single, Auto, Disabled bool

	from   *Service
	module string
	line   int
}

// A Node is a machine. Its ID is its minion id.
type Node struct {
	ID, FQDN, Hostname string
	// Services are those that run on it, in the plan's order.
	Services []*Service

	// facts are its id, fqdn, hostname and metadata.
	facts *input.Node
	// options are what it has to say to each service, by id.
	options map[string]*input.Node
}

// An Instance is a service on a node.
type Instance struct {
	Node    *Node
	Options *input.Node
}

// A planner holds one run. It keeps the first problem, and its steps do no harm
// after one.
type planner struct {
	Plan
	failure  *api.Problem
	warned   map[api.Problem]bool
	modules  *input.Node
	clusters *input.Node
	services map[string]*Service
	users    map[[2]string][]*Service // by cluster and module

	nodesByName map[string][]int            // by id and by fqdn
	nodesByTag  map[string]map[string][]int // by tag and value
	placing     []*Service
	dynamic     map[*input.Node]bool
	// written counts the bytes of text that references have made.
	written int
}

// Make plans the fleet in text, which is the content of the named file. Its only
// error is a [*api.Problem].
func Make(file string, text []byte) (*Plan, error) {
	root, unreadable := input.ParseYAML(text)
	if unreadable != nil {
		return nil, &api.Problem{File: file, Line: unreadable.Line, Kind: InvalidConfig, Message: unreadable.Message}
	}
	p := &planner{
		Plan: Plan{file: file, nodes: map[string]*Node{}}, warned: map[api.Problem]bool{}, services: map[string]*Service{}, users: map[[2]string][]*Service{},
		nodesByName: map[string][]int{}, nodesByTag: map[string]map[string][]int{}, dynamic: map[*input.Node]bool{},
	}
	steps := []func(){
		func() { p.readRoot(root) }, p.readServices, p.createAutomatic, p.resolveDeps, p.order,
		func() { p.readNodes(root.Get("nodes")) }, p.place, p.checkDeps, p.configure, p.checkModules,
	}
	for _, step := range steps {
		step()
		if p.failure != nil {
			return nil, p.failure
		}
	}
	slices.SortStableFunc(p.Warnings, func(a, b api.Problem) int { return cmp.Compare(a.Line, b.Line) })
	return &p.Plan, nil
}

func (p *planner) readRoot(root *input.Node) {
	if !root.IsMap() {
		p.failf(root, InvalidConfig, "the file is %s: write a map with modules, clusters and nodes", root.Describe())
	}
	p.checkKeys(root, "the file", rootKeys)
	for _, key := range []string{"modules", "clusters", "nodes", "services"} {
		p.wantMap(root.Get(key), InvalidConfig, key)
	}
	if unused := root.Get("services"); len(unused.Fields()) > 0 {
		p.warnf(unused, "services outside a cluster are ignored: move them under clusters.NAME.services")
	}
	p.modules, p.clusters = root.Get("modules"), root.Get("clusters")
}

// wantMap checks a value that is a map, null or absent.
func (p *planner) wantMap(n *input.Node, kind api.Kind, what string) {
	if !n.IsMap() && !n.IsNull() {
		p.failf(n, kind, "%s is %s: write a map, or leave it out", what, n.Describe())
	}
}

// entity reads a cluster, a service or a node: a map, or true for an empty one.
func (p *planner) entity(n *input.Node, kind api.Kind, what string) *input.Node {
	if n.IsMap() {
		return n
	} else if on, _ := n.Bool(); !on {
		p.failf(n, kind, "%s is %s: write a map, or true", what, n.Describe())
	}
	return input.Map().At(n.Line)
}

func idOf(s *Service) string { return s.ID }

// On returns the instance on a node, or nil.
func (s *Service) On(node *Node) *Instance {
	if i, ok := slices.BinarySearchFunc(s.Instances, node.ID, func(i *Instance, id string) int { return cmp.Compare(i.Node.ID, id) }); ok {
		return s.Instances[i]
	}
	return nil
}

// Needs returns the ids of the other services that s depends on, sorted.
func (s *Service) Needs() (ids []string) {
	for _, d := range s.Deps {
		if !d.Disabled && d.Target != s {
			ids = append(ids, d.Target.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
