package projections

// Status says how far a store has come.
type Status struct {
	// Position is the sequence of the last event that all views have folded.
	Position uint64
	// SetAside counts the unreadable events that the store has met.
	SetAside uint64
	// Removals counts the erasures, expiries and redactions that it has met. Each of the
	// Erasures among them calls for [Store.Scrub].
	Removals, Erasures uint64
	// Scrubbed counts the Erasures that have had it, before a restart too.
	Scrubbed uint64
	Masking  Masking
}

// Status returns how far the fold has come, without waiting for it.
func (s *Store) Status() Status {
	r, _ := s.current()
	passes := r.running()
	status := passes[0].status()
	for _, p := range passes[1:] {
		status.Position, status.Scrubbed = p.status().Position, min(status.Scrubbed, p.status().Scrubbed)
		status.Masking = p.status().Masking // a stand-in of the first release knows nothing of it
	}
	return status
}

// A ViewStatus says how far one view has come.
type ViewStatus struct {
	Name    string
	Version int
	// Position is the sequence of the last event that this version has folded.
	Position uint64
	// StandIn is the older version that answers until this one has caught up, or 0.
	StandIn int
	// Ready is true once the view, or its stand-in, holds the log as the first read found it.
	Ready bool
}

// Views returns how far each view has come, without waiting for any.
func (s *Store) Views() []ViewStatus {
	r, _ := s.current()
	goal := r.goal.Load()
	r.order.Lock()
	defer r.order.Unlock()
	views := make([]ViewStatus, len(s.views))
	for i, view := range s.views {
		v := &views[i]
		v.Name, v.Version = view.Name, view.Version
		for _, p := range r.passes {
			t, at := p.table(view.Name), p.status().Position
			switch {
			case t == nil:
				continue
			case t.standsIn():
				v.StandIn = t.version
			default:
				v.Position = at
			}
			v.Ready = v.Ready || goal != nil && at >= *goal
		}
	}
	return views
}
