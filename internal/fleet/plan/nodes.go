package plan

import (
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
)

func (p *planner) readNodes(nodes *input.Node) {
	for i, f := range nodes.Fields() {
		declared := p.entity(f.Value, InvalidConfig, "node "+f.Key)
		p.checkKeys(declared, "a node", nodeKeys)
		if id := declared.Get("id"); !id.IsNull() && id.Text() != f.Key {
			p.failf(id, InvalidConfig, "node %s has the id %s, and a node's id is its key: leave the id out", f.Key, id.Describe())
		}
		name := func(key, otherwise string) string {
			v := declared.Get(key)
			if v.IsNull() {
				return otherwise
			} else if !v.IsScalar() {
				p.failf(v, InvalidConfig, "%s of node %s is %s: write a string", key, f.Key, v.Describe())
			}
			return v.Text()
		}
		short, _, _ := strings.Cut(f.Key, ".")
		n := &Node{ID: f.Key, FQDN: name("fqdn", f.Key), Hostname: name("hostname", short), options: map[string]*input.Node{}}
		n.facts, p.nodes[n.ID] = n.describe(declared), n
		p.Nodes, p.nodesByName[n.ID] = append(p.Nodes, n), append(p.nodesByName[n.ID], i)
		if n.FQDN != n.ID {
			p.nodesByName[n.FQDN] = append(p.nodesByName[n.FQDN], i)
		}
		p.readTags(i, declared.Get("tags"))
		p.readNodeServices(n, declared.Get("services"))
	}
}

func (n *Node) describe(declared *input.Node) *input.Node {
	facts := []input.Field{{Key: "id", Value: input.String(n.ID)}, {Key: "fqdn", Value: input.String(n.FQDN)}, {Key: "hostname", Value: input.String(n.Hostname)}}
	for _, f := range declared.Fields() {
		if f.Key != "id" && f.Key != "fqdn" && f.Key != "hostname" && f.Key != "services" {
			facts = append(facts, f)
		}
	}
	return input.Map(facts...).At(declared.Line)
}

func (p *planner) readTags(node int, tags *input.Node) {
	p.wantMap(tags, InvalidConfig, "tags of node "+p.Nodes[node].ID)
	for _, tag := range tags.Fields() {
		if p.nodesByTag[tag.Key] == nil {
			p.nodesByTag[tag.Key] = map[string][]int{}
		}
		for _, value := range itemsOf(tag.Value) {
			if value.IsMap() || value.IsList() {
				p.failf(value, InvalidConfig, "the tag %s of node %s holds %s: write a string, or a list of them", tag.Key, p.Nodes[node].ID, value.Describe())
			}
			if with := p.nodesByTag[tag.Key][value.Text()]; value.IsScalar() && (with == nil || with[len(with)-1] != node) {
				p.nodesByTag[tag.Key][value.Text()] = append(with, node)
			}
		}
	}
}

func (p *planner) readNodeServices(n *Node, entries *input.Node) {
	if entries.IsScalar() {
		p.failf(entries, InvalidNodeService, `services of node %s is %s: write {"cluster:service": options}`, n.ID, entries.Describe())
	}
	add := func(at *input.Node, id string, options *input.Node) {
		if p.services[id] == nil && p.failure == nil {
			p.failf(at, InvalidNodeService, "node %s has options for %q, which is no service: %s", n.ID, id,
				suggest(id, p.serviceIDs(), "name one as cluster:service"))
		} else if n.options[id] != nil {
			p.failf(at, InvalidNodeService, "node %s lists %s twice: merge the entries", n.ID, id)
		}
		n.options[id] = p.overlay(options, InvalidNodeService, "the entry of node "+n.ID+" for "+id).At(at.Line)
	}
	for _, f := range entries.Fields() {
		add(f.Value, f.Key, f.Value)
	}
	for _, entry := range entries.Items() {
		if !entry.IsMap() {
			p.failf(entry, InvalidNodeService, "an entry in services of node %s is %s: write {cluster, service, options}", n.ID, entry.Describe())
		}
		p.checkKeys(entry, "a node's entry for a service", entryKeys)
		add(entry, entry.Get("cluster").Text()+":"+entry.Get("service").Text(), entry.Get("options"))
	}
}

// overlay reads the options for one node. True and null add none.
func (p *planner) overlay(options *input.Node, kind api.Kind, what string) *input.Node {
	if options.IsNull() {
		return input.Map()
	}
	return p.entity(options, kind, what)
}

// warnOfNode says that a name is no node's.
func (p *planner) warnOfNode(at *input.Node, name string) {
	if p.quiet() {
		return
	}
	fix := suggest(name, api.List(p.Nodes, func(n *Node) string { return n.ID }), "add it under nodes")
	for _, n := range p.Nodes {
		if n.Hostname == name {
			fix = "write its id, " + n.ID
		}
	}
	p.warnf(at, "there is no node %.100q: %s", name, fix)
}
