package plan

import (
	"maps"
	"slices"

	"jobledger/internal/encoding/input"
)

// configure gives each instance its options, in the plan's order, so that those
// of a dependency are final when a reference reads them.
func (p *planner) configure() {
	for _, s := range p.Services {
		common, perNode := s.definition.Get("options"), map[string]*input.Node{}
		if common.IsNull() {
			common = input.Map()
		}
		for _, f := range s.definition.Get("nodes").Fields() {
			perNode[f.Key] = p.overlay(f.Value, InvalidService, "the entry of "+s.ID+" for the node "+f.Key)
			if n := p.nodes[f.Key]; n == nil {
				p.warnOfNode(f.Value, f.Key)
			} else if s.On(n) == nil {
				p.warnf(f.Value, "%s does not run on %s, so these options are dropped: only an affinity places it", s.ID, n.ID)
			}
		}
		for _, i := range s.Instances {
			i.Options = input.Merge(input.Merge(common, i.Node.options[s.ID]), perNode[i.Node.ID])
		}
		p.expandOptions(s)
		if p.failure != nil {
			return
		}
	}
	for _, n := range p.Nodes {
		for _, id := range slices.Sorted(maps.Keys(n.options)) {
			if p.services[id].On(n) == nil {
				p.warnf(n.options[id], "%s does not run on %s, so this entry is dropped: only an affinity places it", id, n.ID)
			}
		}
	}
}
