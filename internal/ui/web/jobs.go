package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/projections/job"
)

const listRows = "50"

type jobList struct {
	Jobs     []api.Summary
	Pager    pager
	Statuses []choice
	// Problem is what is wrong with a filter, which stays on the page to be mended.
	Problem        string
	Filtered, Rare bool
}

func showJobs(v *visit) (any, error) {
	v.Title = "Jobs"
	var l jobList
	for name := range v.Kept() {
		l.Filtered, l.Rare = true, l.Rare || slices.Contains([]string{"service", "metadata", "since", "until", "all"}, name)
	}
	chosen := strings.Split(strings.Join(v.query["status"], ","), ",")
	for _, status := range []job.Status{job.StatusRunning, job.StatusFailed, job.StatusIncomplete, job.StatusOK} {
		l.Statuses = append(l.Statuses, choice{Label: string(status), Chosen: slices.Contains(chosen, string(status))})
	}
	page, problem, err := list[api.Summary](v, "/v1/jobs", "fun", "target", "user", "minion", "service", "status", "metadata", "all")
	l.Jobs, l.Pager, l.Problem = page.Items, v.byCursor(page.Next), problem
	return l, err
}

// list asks for a page of jobs, between the visit's since and until and with the
// filters named. What the visitor can mend is a problem, and no error.
func list[T any](v *visit, path string, filters ...string) (page api.Page[T], problem string, err error) {
	since, badSince := v.time("since")
	until, badUntil := v.time("until")
	query := changed(v.moment(), []string{"since", since, "until", until, "limit", listRows, "cursor", v.Param("cursor")})
	for _, name := range filters {
		query[cmp.Or(apiNames.Get(name), name)] = v.query[name]
	}
	if err = cmp.Or(badSince, badUntil); err == nil {
		page, err = askWith[api.Page[T]](v, path, query)
	}
	if err == nil {
		return page, "", nil
	} else if failure := api.ErrorOf(err); failure.Kind == api.Invalid || failure.Kind == api.NotFound || failure.Refused {
		v.code = failure.Status()
		return page, failure.Message, nil
	}
	return page, "", err
}

// apiNames has the filters that the API calls otherwise than the command line does.
var apiNames = url.Values{"target": {"tgt"}}
