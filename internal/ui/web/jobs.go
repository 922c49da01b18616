package web

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/result"
)

const listRows = 50

type jobList struct {
	Jobs     []api.Summary
	Pager    pager
	Statuses []choice
	// Problem is what is wrong with a filter, which stays on the page to be mended.
	Problem        string
	Filtered, Rare bool
}

func showJobs(req *request) (any, error) {
	req.Title = "Jobs"
	var l jobList
	for name := range req.Kept() {
		l.Filtered, l.Rare = true, l.Rare || slices.Contains([]string{"service", "source", "metadata", "since", "until", "all"}, name)
	}
	chosen := strings.Split(strings.Join(req.query["status"], ","), ",")
	for _, status := range result.StatusFilters {
		l.Statuses = append(l.Statuses, choice{Label: string(status), Chosen: slices.Contains(chosen, string(status))})
	}
	page, problem, err := listOf[api.Page[api.Summary]](req, "/v1/jobs", listRows, "fun", "target", "user", "minion", "service", "source", "status", "metadata", "all")
	l.Jobs, l.Pager, l.Problem = page.Items, req.byCursor(page.Next), problem
	return l, err
}

// listOf asks for a page of a list, between the request's since and until and with the
// filters named. What the user can mend is a problem, and no error.
func listOf[P any](req *request, path string, limit int, filters ...string) (page P, problem string, err error) {
	since, badSince := req.time("since")
	until, badUntil := req.time("until")
	query := changed(req.moment(), []string{"since", since, "until", until, "limit", strconv.Itoa(limit), "cursor", req.Param("cursor")})
	for _, name := range filters {
		query[cmp.Or(apiNames.Get(name), name)] = req.query[name]
	}
	if err = cmp.Or(badSince, badUntil); err == nil {
		page, err = getWith[P](req, path, query)
	}
	if err == nil {
		return page, "", nil
	} else if failure := api.ErrorOf(err); failure.Kind == api.Invalid || failure.Kind == api.NotFound || failure.Kind == api.Forbidden || failure.Refused {
		req.code = failure.Status()
		return page, failure.Message, nil
	}
	return page, "", err
}

// apiNames has the filters that the API calls otherwise than the command line does.
var apiNames = url.Values{"target": {"tgt"}}
