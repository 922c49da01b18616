package web

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/internal/result"
	"jobledger/projections/job"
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
	return input.FormatDuration(req.site.parts.SilentAfter)
}

// standingFilters are the choices on the page of minions, with the verdicts that each selects.
var standingFilters = []struct {
	name, label string
	verdicts    []job.Verdict
}{
	{"", "All", nil}, {"failing", "Failing", []job.Verdict{job.Failed}}, {"drifted", "Drifted", []job.Verdict{job.Drifted}},
	{"silent", "Silent or missing", []job.Verdict{result.Silent, job.Missing}}, {"retired", "Retired", nil},
}

func showMinions(req *request) (any, error) {
	req.Title = "Minions"
	inService, err := req.everyMinion("id", req.search("id"))
	if err != nil {
		return nil, err
	}
	retired, err := req.everyMinion("id", req.search("id"), "retired", "true")
	if err != nil {
		return nil, err
	}
	var l minionList
	var chosen []api.Standing
	var query []string
	for _, f := range standingFilters {
		selected := slices.DeleteFunc(slices.Clone(inService), func(m api.Standing) bool { return f.verdicts != nil && !slices.ContainsFunc(f.verdicts, m.Has) })
		if f.name == "retired" {
			selected = retired
		}
		l.Only = append(l.Only, choice{f.label + " " + number(len(selected)), req.Here("only", f.name, "skip", ""), f.name == req.Param("only")})
		if f.name == req.Param("only") {
			verdicts := api.List(f.verdicts, func(v job.Verdict) string { return string(v) })
			chosen, query = selected, []string{"id", req.search("id"), "verdict", strings.Join(verdicts, ","), "retired", strconv.FormatBool(f.name == "retired")}
		}
	}
	if query == nil {
		return nil, api.Errorf(api.Invalid, "only must be failing, drifted, silent or retired")
	}
	var shown []api.Standing
	shown, l.Pager = bySkip(req, chosen, tableRows)
	if len(shown) == 0 {
		return l, nil
	}
	// Only those that are shown are read with their runs.
	page, err := getAtMoment[api.Page[api.Standing]](req, "/v1/minions", append(query, "from", shown[0].ID, "runs", strconv.Itoa(heatRuns), "limit", strconv.Itoa(tableRows))...)
	for _, m := range page.Items {
		l.Minions = append(l.Minions, heatOf(req, m))
	}
	return l, err
}

// everyMinion reads all pages of the list.
func (req *request) everyMinion(filters ...string) (all []api.Standing, _ error) {
	for cursor := ""; ; {
		page, err := getAtMoment[api.Page[api.Standing]](req, "/v1/minions", append(filters, "limit", strconv.Itoa(api.MaxPage), "cursor", cursor)...)
		all, cursor = append(all, page.Items...), page.Next
		if cursor == "" {
			return all, err
		}
	}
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
	id := req.Param("id")
	req.Title = clip(id, 60)
	m, err := getAtMoment[api.Diagnosis](req, "/v1/minions/"+api.PathSegment(id))
	if err != nil {
		return nil, err
	}
	history, problem, err := listOf[api.Page[api.Part]](req, "/v1/minions/"+api.PathSegment(id)+"/history", listRows, "fun", "all")
	return minionPage{m, heatOf(req, m.Standing).Cells, history.Items, req.byCursor(history.Next), problem}, err
}
