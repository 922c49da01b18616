package web

import (
	"jobledger/internal/api"
	"jobledger/internal/result"
	"jobledger/internal/ui/terminal"
)

type changeList struct {
	Changes []changeRow
	Pager   pager
	Problem string
}

type changeRow struct {
	api.StateChange
	Shown state
	Cut   bool
}

// changeBytes is how much of one change is shown. Its run's page has more.
const changeBytes = 16 << 10

func showChanges(req *request) (any, error) {
	req.Title, req.Every = "Changes", 4*req.Every
	page, problem, err := listOf[api.Page[api.StateChange]](req, "/v1/changes", listRows, "name", "state", "sls", "minion", "corrective")
	return changeList{api.List(page.Items, func(c api.StateChange) changeRow {
		r, abridged := &returnPage{room: 4 * changeBytes}, terminal.Abridged(c.Changes, changeBytes/8)
		return changeRow{c, r.inFull(&result.StateResult{Changes: abridged}), r.Cut() || len(abridged) != len(c.Changes)}
	}), req.byCursor(page.Next), problem}, err
}
