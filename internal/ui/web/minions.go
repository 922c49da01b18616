package web

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
)

// heatRuns is the width of the heat map. Each row has its minion's own runs, since
// a schedule gives each minion a job of its own.
const heatRuns = 24

type minionList struct {
	Minions []heatRow
	Only    []choice
	Pager   pager
}

type heatRow struct {
	api.Standing
	// Cells end with the latest run.
	Cells []cell
}

// SilentAfter returns how long a minion may give no answer.
func (req *request) SilentAfter() string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(input.FormatDuration(req.site.parts.SilentAfter))
}

func showMinions(req *request) (any, error) {
	req.Title = "Minions"
	filters := map[string][]string{
		"": nil, "failing": {"verdict", "failed"}, "drifted": {"verdict", "drifted"},
		"silent": {"verdict", "silent,missing"}, "retired": {"retired", "true"},
	}
	filter, ok := filters[req.Param("only")]
	if !ok {
		return nil, api.Errorf(api.Invalid, "only must be failing, drifted, silent or retired")
	}
	page, err := getAtMoment[api.Page[api.Standing]](req, "/v1/minions",
		append(filter, "id", req.search("id"), "runs", strconv.Itoa(heatRuns), "limit", "100", "cursor", req.Param("cursor"))...)
	l := minionList{Pager: req.byCursor(page.Next)}
	for _, only := range [][2]string{{"", "All"}, {"failing", "Failing"}, {"drifted", "Drifted"}, {"silent", "Silent or missing"}, {"retired", "Retired"}} {
		l.Only = append(l.Only, choice{only[1], req.Here("only", only[0], "cursor", ""), only[0] == req.Param("only")})
	}
	for _, m := range page.Items {
		l.Minions = append(l.Minions, heatOf(req, m))
	}
	return l, err
}

func heatOf(req *request, m api.Standing) heatRow {
	row := heatRow{Standing: m}
	for _, run := range slices.Backward(m.Runs) {
		label := fmt.Sprintf("%s, %s: %s", clock(run.Time.Parse()), run.Verdict, clip(run.Reason, 120))
		row.Cells = append(row.Cells, cell{run.Verdict, label, req.Link("result", "jid", run.JID, "minion", m.ID)})
	}
	return row
}

type causeList struct {
	Causes []api.Cause
	Pager  pager
}

func showCauses(req *request) (any, error) {
	req.Title = "Failing, by cause"
	page, err := getAtMoment[api.Page[api.Cause]](req, "/v1/causes", "limit", "20", "cursor", req.Param("cursor"))
	return causeList{page.Items, req.byCursor(page.Next)}, err
}

type minionPage struct {
	api.Diagnosis
	Cells   []cell
	History []api.Part
	Pager   pager
	Problem string
}

func showMinion(req *request) (any, error) {
	id, err := req.required("id")
	if err != nil {
		return nil, err
	}
	req.Title = clip(id, 60)
	var p minionPage
	if p.Diagnosis, err = getAtMoment[api.Diagnosis](req, "/v1/minions/"+api.PathSegment(id)); err != nil {
		return nil, err
	}
	history, problem, err := list[api.Part](req, "/v1/minions/"+api.PathSegment(id)+"/history", "fun", "all")
	p.Cells, p.History, p.Pager, p.Problem = heatOf(req, p.Standing).Cells, history.Items, req.byCursor(history.Next), problem
	return p, err
}
