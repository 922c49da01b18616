package web

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/auth"
	"jobledger/internal/budget"
)

// A visit is one request for a page. What it exports is for the templates.
type visit struct {
	site  *Site
	w     http.ResponseWriter
	r     *http.Request
	ctx   context.Context
	name  string
	query url.Values
	code  int
	held  []func()

	Title, Section string
	Caller         auth.Token
	Simulated      bool
	Status         api.Status
	// Now is the moment that the page shows, and Past its place in the log unless it is the present.
	Now  time.Time
	Past *api.Position
	// Every is how often the script asks for the page again, if at all. While Tag
	// stays the same, so does the page.
	Every time.Duration
	Tag   string
}

// A scope gives a template the visit beside its own data.
type scope struct {
	*visit
	It any
}

// With returns the scope of another template.
func (v *visit) With(it any) scope { return scope{v, it} }

// lagAlarm is more than a burst of returns puts the views behind for a moment.
const lagAlarm = 2000

// Passing reports whether the page shows a failure that should pass.
func (v *visit) Passing() bool { return v.Every > 0 && v.code != http.StatusNotFound }

// Lagging reports whether the views are far behind the log.
func (v *visit) Lagging() bool { return v.Status.Lag() >= lagAlarm }

// Param returns the first value of a parameter.
func (v *visit) Param(name string) string { return v.query.Get(name) }

// Params returns all its values.
func (v *visit) Params(name string) []string { return v.query[name] }

// Link returns the address of a page at the same moment, with names and their values.
func (v *visit) Link(name string, pairs ...string) string {
	return address(name, changed(url.Values{"at": v.query["at"]}, pairs))
}

// Here returns this page's address with other values. An empty one removes its name.
func (v *visit) Here(pairs ...string) string { return address(v.name, changed(v.query, pairs)) }

// Action returns this page's address without any parameter, for a form.
func (v *visit) Action() string { return address(v.name, nil) }

func changed(query url.Values, pairs []string) url.Values {
	result := url.Values{}
	maps.Copy(result, query)
	for pair := range slices.Chunk(pairs, 2) {
		result.Set(pair[0], pair[1])
		if pair[1] == "" {
			result.Del(pair[0])
		}
	}
	return result
}

func address(name string, query url.Values) string {
	if name == home {
		name = "./"
	}
	if encoded := query.Encode(); encoded != "" {
		return name + "?" + encoded
	}
	return name
}

// required returns a parameter that a page cannot do without.
func (v *visit) required(name string) (string, error) {
	if v.Param(name) == "" {
		return "", invalid("this page needs %s= in its address", name)
	}
	return v.Param(name), nil
}

// search returns the glob for what was typed in a search box: plain text may be any part of an id.
func (v *visit) search(name string) string {
	text := strings.TrimSpace(v.Param(name))
	if text == "" || strings.ContainsAny(text, "*?[") {
		return text
	}
	return "*" + text + "*"
}

// hold takes a place in a pool until the page is sent.
func (v *visit) hold(pool *budget.Pool) error {
	release, err := pool.Take(v.ctx, 1)
	if err == nil {
		v.held = append(v.held, release)
	}
	return err
}

func (v *visit) release() {
	for _, release := range v.held {
		release()
	}
}

// A pager has the links around one page of a list. They are empty where it ends.
type pager struct{ First, Next string }

// byCursor pages a list of the API.
func (v *visit) byCursor(next string) (p pager) {
	if v.query.Has("cursor") {
		p.First = v.Here("cursor", "")
	}
	if next != "" {
		p.Next = v.Here("cursor", next)
	}
	return p
}

// bySkip pages a list that has been read whole.
func bySkip[T any](v *visit, all []T, size int) (page []T, p pager) {
	skip, _ := strconv.Atoi(v.Param("skip"))
	skip = min(max(skip, 0), len(all))
	if v.query.Has("skip") {
		p.First = v.Here("skip", "")
	}
	if skip+size < len(all) {
		p.Next = v.Here("skip", strconv.Itoa(skip+size))
	}
	return all[skip:min(skip+size, len(all))], p
}
