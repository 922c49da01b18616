package web

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"jobledger/internal/api"
	"jobledger/internal/auth"
	"jobledger/internal/budget"
)

// A request is for one page. What it exports is for the templates.
type request struct {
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
	// Ignored are parameters that are not among those which the page Takes.
	Ignored []string
	Takes   string
	// Now is the moment that the page shows, and Past its place in the log unless it is the present.
	Now  time.Time
	Past *api.Position
	// Every is how often the script asks for the page again, if at all. While Tag
	// stays the same, so does the page.
	Every time.Duration
	Tag   string
}

// A scope gives a template the request beside its own data.
type scope struct {
	*request
	It any
}

// With returns the scope of another template.
func (req *request) With(it any) scope { return scope{req, it} }

// lagAlarm is more than a burst of returns puts the views behind for a moment.
const lagAlarm = 2000

// Passing reports whether the page shows a failure that should pass.
func (req *request) Passing() bool { return req.Every > 0 && req.code != http.StatusNotFound }

// Lagging reports whether the views are far behind the log.
func (req *request) Lagging() bool { return req.Status.Lag() >= lagAlarm }

// Scoped reports whether the caller sees only some minions, or no results.
func (req *request) Scoped() bool { return req.Caller.Role == auth.Scoped }

// Param returns the first value of a parameter.
func (req *request) Param(name string) string { return req.query.Get(name) }

// Params returns all its values.
func (req *request) Params(name string) []string { return req.query[name] }

// Link returns the address of a page at the same moment, with names and their values.
func (req *request) Link(name string, pairs ...string) string {
	return address(name, changed(url.Values{"at": req.query["at"]}, pairs))
}

// Here returns this page's address with other values. An empty one removes its name.
func (req *request) Here(pairs ...string) string { return address(req.name, changed(req.query, pairs)) }

// Action returns this page's address without any parameter, for a form.
func (req *request) Action() string { return address(req.name, nil) }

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

// search returns the glob for what was typed in a search box, in any case. Plain text may be any part of an id.
func (req *request) search(name string) string {
	text := strings.TrimSpace(req.Param(name))
	if text == "" || strings.Contains(text, "[") {
		return text
	}
	var glob strings.Builder
	for _, r := range text {
		if lower, upper := unicode.ToLower(r), unicode.ToUpper(r); lower != upper {
			fmt.Fprintf(&glob, "[%c%c]", lower, upper)
		} else {
			glob.WriteRune(r)
		}
	}
	if strings.ContainsAny(text, "*?") {
		return glob.String()
	}
	return "*" + glob.String() + "*"
}

// exactly returns the glob that matches a name and nothing else.
func exactly(name string) string {
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(name)
}

// hold takes a place in a pool until the page is sent.
func (req *request) hold(pool *budget.Pool) error {
	release, err := pool.Take(req.ctx, 1)
	if err == nil {
		req.held = append(req.held, release)
	}
	return err
}

func (req *request) release() {
	for _, release := range req.held {
		release()
	}
}

// A pager has the links around one page of a list. They are empty where it ends.
type pager struct {
	First, Previous, Next string
	// Shown says which rows those are, if that is known.
	Shown string
}

// byCursor pages a list of the API.
func (req *request) byCursor(next string) (p pager) {
	if req.query.Has("cursor") {
		p.First = req.Here("cursor", "")
	}
	if next != "" {
		p.Next = req.Here("cursor", next)
	}
	return p
}

// bySkip pages a list that has been read whole.
func bySkip[T any](req *request, all []T, size int) (page []T, p pager) {
	skip, _ := strconv.Atoi(req.Param("skip"))
	skip = min(max(skip, 0), len(all))
	if req.query.Has("skip") {
		p.First = req.Here("skip", "")
	}
	if skip > size {
		p.Previous = req.Here("skip", strconv.Itoa(skip-size))
	}
	if len(all) > size && skip < len(all) {
		p.Shown = number(skip+1) + "–" + number(min(skip+size, len(all))) + " of " + number(len(all))
	}
	if skip+size < len(all) {
		p.Next = req.Here("skip", strconv.Itoa(skip+size))
	}
	return all[skip:min(skip+size, len(all))], p
}
