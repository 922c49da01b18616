package web

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/charlievieth/strcase"

	"jobledger/internal/api"
	"jobledger/subjects"
)

// find leads from the search box to the job, the minion or the changes of the path that was typed, or else searches for it.
func find(req *request) (any, error) {
	q := strings.TrimSpace(req.Param("q"))
	link, err := req.linkTo(q)
	if err == nil {
		redirect(req.w, cmp.Or(link, req.Link("search", "text", q)))
	}
	return nil, err
}

// linkTo goes by the present.
func (req *request) linkTo(q string) (string, error) {
	if q == "" || len(q) > subjects.MaxID {
		return "", nil
	}
	if _, err := get[api.Summary](req, "/v1/jobs/"+api.PathSegment(q)+"/summary"); !isNotFound(err) {
		return req.Link("job", "jid", q), err
	}
	minions, err := get[api.Page[api.Standing]](req, "/v1/minions", "id", req.search("q"))
	for _, m := range minions.Items {
		if short, _, _ := strings.Cut(m.ID, "."); strings.EqualFold(m.ID, q) || len(minions.Items) == 1 && strings.EqualFold(short, q) {
			return req.Link("minion", "id", m.ID), nil
		}
	}
	if err != nil || !strings.ContainsAny(q, `/\`) {
		return "", err
	}
	for _, name := range []string{q, strings.TrimRight(q, "/") + "/*"} {
		if changes, _ := get[api.Page[api.StateChange]](req, "/v1/changes", "name", name, "limit", "1"); len(changes.Items) > 0 {
			return req.Link("changes", "name", name), nil
		}
	}
	return "", nil
}

type searchPage struct {
	Hits    []hitRow
	Problem string
	// Found also counts the hits of the parts before. More leads to the next part, which the
	// script asks for by itself unless the page is Full.
	Found, Percent int
	More           string
	Full, Lost     bool
}

// A hitRow has its excerpt in three parts.
type hitRow struct {
	api.Hit
	Before, Match, After string
}

const pageHits = 50

func showSearch(req *request) (any, error) {
	text := req.Param("text")
	req.Title, req.Every = "Search", 0
	if strings.TrimSpace(text) == "" {
		return searchPage{}, nil
	}
	earlier, _ := strconv.Atoi(req.Param("found"))
	earlier = max(earlier, 0)
	hits, problem, err := listOf[api.Hits](req, "/v1/search", pageHits-earlier%pageHits, "text", "minion", "fun")
	p := searchPage{Problem: problem, Found: earlier + len(hits.Items), Percent: int(100 * hits.Progress), Lost: hits.Lost > 0}
	for _, hit := range hits.Items {
		before, after, _ := strcase.Cut(hit.Excerpt, text)
		p.Hits = append(p.Hits, hitRow{hit, before, hit.Excerpt[len(before) : len(hit.Excerpt)-len(after)], after})
	}
	if hits.Next != "" {
		p.More, p.Full = req.Here("cursor", hits.Next, "found", strconv.Itoa(p.Found)), len(hits.Items) > 0 && p.Found%pageHits == 0
	}
	return p, err
}
