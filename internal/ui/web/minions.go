package web

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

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

// Silent reports whether a minion has not been seen for too long.
func (v *visit) Silent(seen *api.Time) bool {
	return seen == nil || seen.Parse().Before(v.silentSince())
}

func (v *visit) silentSince() time.Time { return v.Now.Add(-v.site.parts.SilentAfter) }

// SilentAfter returns how long that is.
func (v *visit) SilentAfter() string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(input.FormatDuration(v.site.parts.SilentAfter))
}

func showMinions(v *visit) (any, error) {
	v.Title = "Minions"
	filters := map[string][]string{
		"": nil, "failing": {"verdict", "failed"}, "drifted": {"verdict", "drifted"}, "silent": {"silent_since", v.silentSince().Format(time.RFC3339Nano)},
	}
	filter, ok := filters[v.Param("only")]
	if !ok {
		return nil, invalid("only must be failing, drifted or silent")
	}
	page, err := view[api.Page[api.Standing]](v, "/v1/minions",
		append(filter, "id", v.search("id"), "runs", strconv.Itoa(heatRuns), "limit", "100", "cursor", v.Param("cursor"))...)
	l := minionList{Pager: v.byCursor(page.Next)}
	for _, only := range [][2]string{{"", "All"}, {"failing", "Failing"}, {"drifted", "Drifted"}, {"silent", "Silent"}} {
		l.Only = append(l.Only, choice{only[1], v.Here("only", only[0], "cursor", ""), only[0] == v.Param("only")})
	}
	for _, m := range page.Items {
		l.Minions = append(l.Minions, heatOf(v, m))
	}
	return l, err
}

func heatOf(v *visit, m api.Standing) heatRow {
	row := heatRow{Standing: m}
	for _, run := range slices.Backward(m.Runs) {
		label := fmt.Sprintf("%s, %s: %s", clock(run.Time.Parse()), run.Verdict, clip(run.Reason, 120))
		row.Cells = append(row.Cells, cell{run.Verdict, label, v.Link("result", "jid", run.JID, "minion", m.ID)})
	}
	return row
}

type causeList struct {
	Causes []api.Cause
	Pager  pager
}

func showCauses(v *visit) (any, error) {
	v.Title = "Failing, by cause"
	page, err := view[api.Page[api.Cause]](v, "/v1/causes", "limit", "20", "cursor", v.Param("cursor"))
	return causeList{page.Items, v.byCursor(page.Next)}, err
}

type minionPage struct {
	api.Diagnosis
	Cells   []cell
	History []api.Part
	Pager   pager
	Problem string
}

func showMinion(v *visit) (any, error) {
	id, err := v.required("id")
	if err != nil {
		return nil, err
	}
	v.Title = clip(id, 60)
	var p minionPage
	if p.Diagnosis, err = view[api.Diagnosis](v, "/v1/minions/"+segment(id)); err != nil {
		return nil, err
	}
	history, problem, err := list[api.Part](v, "/v1/minions/"+segment(id)+"/history", "fun", "all")
	p.Cells, p.History, p.Pager, p.Problem = heatOf(v, p.Standing).Cells, history.Items, v.byCursor(history.Next), problem
	return p, err
}
