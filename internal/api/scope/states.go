package scope

import (
	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

func (s *Scope) change(c *api.StateChange) bool {
	if s.NoResults { // a state's name is its first argument
		c.Name, c.Names, c.Changes = c.State, nil, msgpack.FromText(result.Hidden)
	}
	return s.Sees(c.Minion)
}

func (s *Scope) state(state *api.FleetState) bool {
	state.Minions = s.seen(state.Minions)
	return len(state.Minions) > 0
}

func (s *Scope) instance(in *api.StateInstance) bool {
	if s.NoResults && in.Message != "" {
		in.Message = result.Hidden
	}
	return s.Sees(in.Minion)
}

func (s *Scope) difference(d *api.StateDifference) bool {
	if s.NoResults {
		d.Name = d.State
		for _, ending := range []*api.Ending{d.Before, d.After} {
			if ending != nil {
				ending.Message = ""
			}
		}
	}
	return s.Sees(d.Minion)
}

func (s *Scope) hit(h *api.Hit) bool { return !s.NoResults && (h.Minion == "" || s.Sees(h.Minion)) }
