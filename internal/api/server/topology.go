package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/fleet"
	"jobledger/internal/fleet/plan"
	"jobledger/ledger"
	"jobledger/projections/topology"
)

func (s *Server) getOverview(r *request) (any, error) {
	return s.standings(r).Overview(r.Context())
}

// fromTopology answers from the topology as it is, or as it was at the parameter at.
func (s *Server) fromTopology(r *request, answer func(t *topology.Topology, revision uint64) (any, error)) (doc any, err error) {
	at := api.Position{Seq: topology.Now}
	if r.query.Has("at") {
		if at, err = s.position(r); err != nil {
			return nil, err
		}
	}
	err = topology.Read(r.Context(), s.views, at.Seq, func(t *topology.Topology, revision topology.Revision) (err error) {
		doc, err = answer(t, revision.Number)
		return err
	})
	return doc, err
}

func (s *Server) getDump(r *request) (any, error) {
	return s.fromTopology(r, func(t *topology.Topology, _ uint64) (any, error) { return t.Dump(), nil })
}

func (s *Server) getTargets(r *request) (any, error) {
	if !r.query.Has("name") {
		return nil, invalid("name a service or a unit with name=")
	}
	return s.fromTopology(r, func(t *topology.Topology, _ uint64) (any, error) { return fleet.Targets(t, r.query.Get("name")) })
}

func (s *Server) getPillar(r *request) (any, error) {
	return s.fromTopology(r, func(t *topology.Topology, revision uint64) (any, error) {
		return api.Pillar{Revision: revision, Services: fleet.Roles(t, r.path("id"))}, nil
	})
}

func (s *Server) getRollout(r *request) (any, error) {
	if !r.query.Has("command") {
		return nil, invalid("name a command with command=")
	}
	return s.fromTopology(r, func(t *topology.Topology, revision uint64) (any, error) {
		stages, err := fleet.Stages(t, r.query.Get("command"), r.query["service"], r.params.reverse)
		return api.Rollout{Revision: revision, Stages: stages}, err
	})
}

func (s *Server) listChanges(r *request) (any, error) {
	revisions, next, err := topology.Revisions(r.Context(), s.views, r.params.page)
	return api.PageOf(revisions, next, revisionOf), err
}

func (s *Server) getChange(r *request) (any, error) {
	number := r.sequence("the revision", r.path("revision"))
	if r.err != nil {
		return nil, r.err
	}
	revision, ops, err := topology.Operations(r.Context(), s.log, s.views, number)
	doc := revisionOf(revision)
	doc.Ops = nil
	for op := range msgpack.Items(ops) {
		doc.Ops = append(doc.Ops, op)
	}
	return doc, err
}

// decodeChange reads a body that has the fields of a change, the one that it
// requires, and perhaps others.
func (r *request) decodeChange(into any, c *api.Attribution, required string, others ...string) error {
	doc, err := r.document()
	if err != nil {
		return err
	}
	fields := append([]string{required, "id", "user", "note"}, others...)
	ok := msgpack.Get(doc, required) != nil
	for key := range msgpack.Pairs(doc) {
		ok = ok && slices.Contains(fields, msgpack.Text(key))
	}
	if !ok || msgpack.Unmarshal(doc, into) != nil {
		return invalid("the body must be a map with %s, and perhaps %v: see docs/reference/api.md", required, fields[1:])
	}
	c.User = cmp.Or(c.User, "api")
	return nil
}

func (s *Server) change(ctx context.Context, r *request) (any, error) {
	var c api.Change
	if err := r.decodeChange(&c, &c.Attribution, "ops"); err != nil {
		return nil, err
	}
	results := make([]ledger.Value, len(c.Ops))
	revision, changed, err := s.writer.Update(ctx, topology.Change(c.Attribution), func(t *topology.Topology) (err error) {
		for i, op := range c.Ops {
			if results[i], err = t.Do(op); err != nil {
				refusal := api.ErrorOf(fmt.Errorf("operation %d: %w", i+1, err))
				refusal.Operation = i + 1
				return refusal
			}
		}
		return nil
	})
	return api.Changed{Revision: revision.Number, Changed: changed, Results: results}, err
}

// A planning is a request's fleet file, and what has become of it.
type planning struct {
	api.FleetFile
	plan *plan.Plan
	doc  api.Applied
}

func (r *request) planning() (p *planning, err error) {
	p = &planning{}
	if err := cmp.Or(r.decodeChange(&p.FleetFile, &p.Attribution, "text", "file", "prune"), r.hold(r.limits.plans, 1)); err != nil {
		return nil, err
	}
	p.plan, err = plan.Make(cmp.Or(p.File, "the fleet file"), []byte(p.Text))
	return p, err
}

func (p *planning) applyTo(t *topology.Topology) (err error) {
	p.doc.Warnings = append([]api.Problem{}, p.plan.Warnings...)
	if p.doc.Difference, err = p.plan.Apply(t, p.Prune); err != nil {
		return err
	}
	if cycle := fleet.Cycle(t); cycle != nil {
		p.doc.Warnings = append(p.doc.Warnings, p.plan.CycleWarning(cycle))
	}
	return nil
}

func (s *Server) plan(ctx context.Context, r *request) (any, error) {
	p, err := r.planning()
	if err != nil {
		return nil, err
	}
	err = topology.Read(ctx, s.views, topology.Now, func(t *topology.Topology, revision topology.Revision) error {
		p.doc.Revision = revision.Number
		return p.applyTo(t)
	})
	return p.doc, err
}

func (s *Server) apply(ctx context.Context, r *request) (any, error) {
	p, err := r.planning()
	if err != nil {
		return nil, err
	}
	revision, changed, err := s.writer.Update(ctx, topology.Change(p.Attribution), func(t *topology.Topology) error {
		if err := p.applyTo(t); err != nil {
			return err
		}
		return p.plan.CheckRemovals(p.doc.Difference)
	})
	p.doc.Revision, p.doc.Changed = revision.Number, changed
	return p.doc, err
}
