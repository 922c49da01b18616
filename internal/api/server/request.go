package server

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/api/scope"
	"jobledger/internal/auth"
	"jobledger/internal/encoding/input"
	"jobledger/internal/result"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/subjects"
)

// A request reads its parameters, and keeps the first fault among them in err.
type request struct {
	*http.Request
	w      http.ResponseWriter
	query  url.Values
	params params
	err    error
	status int
	caller auth.Token
	// scope is nil unless the caller has one.
	scope *scope.Scope
	// then is the past moment that it asks about, or zero.
	then time.Time
	// unchecked is true if NATS could not say whether the caller's token still holds.
	unchecked bool

	limits *limits
	// leave gives up its place among the requests or the streams, and held the rest.
	leave func()
	held  []func()
	// consumed is true once its body has been asked for, and counted once the
	// metrics have its records.
	consumed, counted bool
}

// params are the parameters that are more than text. A name means the same on every
// route, so all are checked before a handler runs.
type params struct {
	page                                   projections.Page
	count, runs, maxResults                int
	after, through, size                   uint64
	since, until, silentSince, activeSince time.Time
	step, timeout                          time.Duration
	all, follow, quick, reverse, retired   bool
	corrective                             bool
	only                                   []string
	kinds                                  []subjects.Kind
	source                                 job.Source
	statuses                               []job.Status
	verdicts                               []job.Verdict
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ledger.ErrInvalid, fmt.Sprintf(format, args...))
}

func (r *request) fail(format string, args ...any) {
	if r.err == nil {
		r.err = invalid(format, args...)
	}
}

// accept parses the query. It refuses empty parameters, and those other than
// names: either would otherwise select everything.
func (r *request) accept(names []string) {
	var err error
	if r.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		r.fail("the query is malformed: %v", err)
	}
	for name, values := range r.query {
		if !slices.Contains(names, name) {
			r.fail("unknown parameter %.40q; this route takes: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
		} else if slices.Contains(values, "") && name != "cursor" {
			r.fail("%s is empty: give it a value, or leave it out", name)
		}
	}
	verdicts := result.WorstFirst[:]
	if slices.Contains(names, "silent_since") {
		verdicts = append(slices.Clip(verdicts), result.Silent)
	}
	r.params = params{
		page:  projections.Page{Limit: r.number("limit", 100, api.MaxPage), Cursor: r.query.Get("cursor")},
		count: r.number("count", 1, jid.MaxCount), runs: r.number("runs", 0, 100), maxResults: r.number("max_results", 0, api.MaxPage),
		after: r.sequence("after", r.query.Get("after")), through: r.sequence("through", r.query.Get("through")), size: r.sequence("size", r.query.Get("size")),
		since: r.time("since"), until: r.time("until"), silentSince: r.time("silent_since"), activeSince: r.time("active_since"),
		step: r.duration("step", time.Hour, 366*24*time.Hour), timeout: r.duration("timeout", 30*time.Second, api.MaxWait),
		all: r.flag("all"), follow: r.flag("follow"), quick: r.flag("quick"), reverse: r.flag("reverse"), retired: r.flag("retired"),
		corrective: r.flag("corrective"), only: choices(r, "only", []string{"failing", "drifted", "flapping", "slow"}),
		kinds: choices(r, "kind", everyKind), statuses: choices(r, "status", result.StatusFilters), verdicts: choices(r, "verdict", verdicts),
	}
	if sources := choices(r, "source", result.Tools); len(slices.Compact(sources)) == 1 { // there are only two
		r.params.source = sources[0]
	}
}

// path returns a segment of the path, which was routed in its escaped form.
func (r *request) path(name string) string {
	value, _ := url.PathUnescape(r.PathValue(name)) // net/http has checked it
	return value
}

func (r *request) number(name string, fallback, most int) int {
	if !r.query.Has(name) {
		return fallback
	}
	n, err := strconv.Atoi(r.query.Get(name))
	if err != nil || n < 1 || n > most {
		r.fail("%s must be a number from 1 to the limit of %d", name, most)
	}
	return n
}

func (r *request) time(name string) time.Time {
	if !r.query.Has(name) {
		return time.Time{}
	}
	t, err := input.Time(r.query.Get(name), time.Now())
	if err != nil {
		r.fail("%s: %v", name, err)
	}
	return t
}

func (r *request) flag(name string) bool {
	on, err := strconv.ParseBool(cmp.Or(r.query.Get(name), "false"))
	if err != nil {
		r.fail("%s must be true or false", name)
	}
	return on
}

// sequence reads the sequence of an event from a parameter or a header.
func (r *request) sequence(name, text string) uint64 {
	seq, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 63)
	if err != nil {
		r.fail("%s must be a number that the ledger gave out", name)
	}
	return seq
}

// choices reads a parameter that may be repeated, or list its values with commas.
func choices[T ~string](r *request, name string, allowed []T) (chosen []T) {
	for _, values := range r.query[name] {
		for value := range strings.SplitSeq(values, ",") {
			chosen = append(chosen, T(value))
			if !slices.Contains(allowed, T(value)) {
				r.fail("%s %.40q is not one of %v", name, value, allowed)
			}
		}
	}
	return chosen
}

func (r *request) duration(name string, fallback, most time.Duration) time.Duration {
	if !r.query.Has(name) {
		return fallback
	}
	d, err := time.ParseDuration(r.query.Get(name))
	if err != nil || d < 0 || d > most {
		r.fail("%s must be a duration such as 30s, up to the limit of %s", name, most)
	}
	return d
}

// pageOf returns the request's page of a list that has been read whole, or has failed to.
func pageOf[From, To any](r *request, all []From, err error, convert func(From) To) (any, error) {
	page := r.params.page
	skip := r.sequence("cursor", page.Cursor)
	var next string
	all = all[min(skip, uint64(len(all))):]
	if r.err == nil && len(all) > page.Limit {
		all, next = all[:page.Limit], fmt.Sprint(skip+uint64(page.Limit))
	}
	return api.PageOf(all, next, convert), cmp.Or(r.err, err)
}
