package web

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobledger/internal/api"
)

type stateList struct {
	States []api.FleetState
	Only   []choice
	Pager  pager
}

func showStates(req *request) (any, error) {
	req.Title, req.Every = "States", 4*req.Every
	page, err := getAtMoment[api.Page[api.FleetState]](req, "/v1/states",
		"only", req.Param("only"), "state", req.search("id"), "limit", strconv.Itoa(tableRows), "cursor", req.Param("cursor"))
	l := stateList{States: page.Items, Pager: req.byCursor(page.Next)}
	for _, only := range [][2]string{{"", "All"}, {"failing", "Failing"}, {"drifted", "Drifted"}, {"flapping", "Flapping"}, {"slow", "Slow"}} {
		l.Only = append(l.Only, choice{only[1], req.Here("only", only[0], "cursor", ""), only[0] == req.Param("only")})
	}
	return l, err
}

type statePage struct {
	Rows []instanceRow
	// Names has more than one if several functions or files have the id.
	Names []api.StateName
	Pager pager
}

type instanceRow struct {
	api.StateInstance
	// Cells end with the latest run.
	Cells []cell
}

func showState(req *request) (any, error) {
	id := req.Param("id")
	req.Title, req.Every = clip(id, 60), 4*req.Every
	page, err := getAtMoment[api.Page[api.StateInstance]](req, "/v1/states/"+api.PathSegment(id),
		"minion", req.search("minion"), "limit", strconv.Itoa(tableRows), "cursor", req.Param("cursor"))
	if isNotFound(err) && req.query.Has("minion") {
		err = nil
	}
	p := statePage{Pager: req.byCursor(page.Next)}
	for _, in := range page.Items {
		row := instanceRow{StateInstance: in}
		for _, run := range slices.Backward(in.History) {
			label := fmt.Sprintf("%s, %s%s", clock(run.Time.Parse()), run.Verdict, map[bool]string{true: " in a test"}[run.Test])
			row.Cells = append(row.Cells, cell{run.Verdict, label, req.Link("result", "jid", run.JID, "minion", in.Minion)})
		}
		p.Rows = append(p.Rows, row)
		if !slices.Contains(p.Names, in.StateName) {
			p.Names = append(p.Names, in.StateName)
		}
	}
	return p, err
}

func isNotFound(err error) bool { return err != nil && api.ErrorOf(err).Kind == api.NotFound }

type diffPage struct {
	From, To api.Summary
	Rows     []api.StateDifference
	Pager    pager
}

func showDiff(req *request) (any, error) {
	req.Title, req.Every = "What differs", 0 // it reads both jobs whole
	var p diffPage
	for name, j := range map[string]*api.Summary{"from": &p.From, "to": &p.To} {
		var err error
		*j, err = get[api.Summary](req, "/v1/jobs/"+api.PathSegment(strings.TrimSpace(req.Param(name)))+"/summary")
		if err != nil {
			return nil, err
		}
	}
	page, err := get[api.Page[api.StateDifference]](req, "/v1/jobs/"+api.PathSegment(p.From.JID)+"/diff",
		"to", p.To.JID, "minion", req.Param("minion"), "limit", "500", "cursor", req.Param("cursor"))
	p.Rows, p.Pager = page.Items, req.byCursor(page.Next)
	return p, err
}
