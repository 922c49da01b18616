package web

import (
	"cmp"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/internal/ui/terminal"
	"jobledger/projections/job"
)

const tableRows = 100

func (req *request) topology() (api.Overview, error) {
	if req.Every > 0 {
		req.Every = 2 * time.Second
	}
	return getAtMoment[api.Overview](req, "/v1/topology")
}

type topologyPage struct {
	api.Overview
	Graph graph
	Rows  []serviceRow
	Pager pager
}

type serviceRow struct {
	api.Service
	Shares []share
}

func rowOf(s api.Service) serviceRow {
	counts := map[job.Verdict]int{}
	for _, u := range s.Units {
		counts[u.Verdict]++
	}
	return serviceRow{s, sharesOf(counts)}
}

func worstServices(services []api.Service) []serviceRow {
	rows := api.List(services, rowOf)
	slices.SortStableFunc(rows, func(a, b serviceRow) int { return terminal.WorstFirst(a.Verdict, b.Verdict) })
	return rows
}

func showTopology(req *request) (any, error) {
	req.Title = "Topology"
	o, err := req.topology()
	rows := worstServices(o.Services)
	p := topologyPage{Overview: o, Graph: graphOf(req, o, rows, "")}
	p.Rows, p.Pager = bySkip(req, rows, tableRows)
	return p, err
}

type servicePage struct {
	serviceRow
	Graph graph
	Rows  []api.Unit
	Pager pager
}

func showService(req *request) (any, error) {
	name := req.Param("name")
	req.Title = clip(name, 60)
	o, err := req.topology()
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(o.Services, func(s api.Service) bool { return s.Name == name })
	if at < 0 {
		return nil, api.Errorf(api.NotFound, "revision %d of the topology has no service %.200q", o.Revision, name)
	}
	p, near := servicePage{serviceRow: rowOf(o.Services[at])}, map[string]bool{name: true}
	for _, r := range o.Relations {
		if _, ok := r.Services[name]; ok {
			for other := range r.Services {
				near[other] = true
			}
		}
	}
	p.Graph = graphOf(req, o, worstServices(slices.DeleteFunc(slices.Clone(o.Services), func(s api.Service) bool { return !near[s.Name] })), name)
	slices.SortStableFunc(p.Units, func(a, b api.Unit) int { return terminal.WorstFirst(a.Verdict, b.Verdict) })
	p.Rows, p.Pager = bySkip(req, p.Units, tableRows)
	return p, nil
}

type machinesPage struct {
	api.Overview
	Rows  []api.Machine
	Pager pager
	// ServiceOf has each unit's.
	ServiceOf map[string]string
}

func showMachines(req *request) (any, error) {
	req.Title = "Machines"
	o, err := req.topology()
	p := machinesPage{Overview: o, Rows: slices.Clone(o.Machines), ServiceOf: map[string]string{}}
	if pattern := cmp.Or(exactly(req.Param("machine")), req.search("id")); pattern != "" {
		matches := input.Glob(pattern)
		p.Rows = slices.DeleteFunc(p.Rows, func(m api.Machine) bool { return !matches(m.ID) })
	}
	for _, s := range o.Services {
		for _, u := range s.Units {
			p.ServiceOf[u.Name] = s.Name
		}
	}
	slices.SortStableFunc(p.Rows, func(a, b api.Machine) int { return terminal.WorstFirst(a.Verdict, b.Verdict) })
	p.Rows, p.Pager = bySkip(req, p.Rows, tableRows)
	return p, err
}
