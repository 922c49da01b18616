package web

import (
	"strconv"

	"jobledger/internal/api"
)

type overview struct {
	Running, Latest api.Page[api.Summary]
	Causes          api.Page[api.Cause]
	Minions         int
	Failing         int
	Drifted, Silent some[api.Standing]
	Chart           chart
}

// some counts a list, and keeps its start.
type some[T any] struct {
	N     int
	First []T
}

const overviewRows = 8

func (s *some[T]) add(item T) {
	s.N++
	if len(s.First) < overviewRows {
		s.First = append(s.First, item)
	}
}

func showOverview(req *request) (_ any, err error) {
	req.Title = "Overview"
	var o overview
	rows := strconv.Itoa(overviewRows)
	if o.Latest, err = getAtMoment[api.Page[api.Summary]](req, "/v1/jobs", "status", "ok,failed,incomplete", "limit", rows); err != nil {
		return nil, err
	}
	if o.Running, err = getAtMoment[api.Page[api.Summary]](req, "/v1/jobs", "status", "running", "limit", "100"); err != nil {
		return nil, err
	}
	if o.Causes, err = getAtMoment[api.Page[api.Cause]](req, "/v1/causes", "limit", rows); err != nil {
		return nil, err
	}
	if err := o.countMinions(req); err != nil {
		return nil, err
	}
	o.Chart, err = chartOf(req)
	return o, err
}

// Shown returns the running jobs that there is room for.
func (o overview) Shown() []api.Summary {
	return o.Running.Items[:min(len(o.Running.Items), overviewRows)]
}

// countMinions reads them once: each filter would cost the API as much.
func (o *overview) countMinions(req *request) error {
	all, err := req.everyMinion()
	o.Minions = len(all)
	for _, m := range all {
		if m.Silent || m.Missing {
			o.Silent.add(m)
		}
		if m.FailingStates > 0 {
			o.Failing++
		}
		if m.DriftedStates > 0 {
			o.Drifted.add(m)
		}
	}
	return err
}
