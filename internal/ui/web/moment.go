package web

import (
	"cmp"
	"strconv"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
)

// resolveMoment goes to the moment in the parameter at: a time, or an event's sequence. It
// reports true if it has instead put a time such as "2h" in a form that will keep.
func (req *request) resolveMoment() (moved bool, _ error) {
	at := req.Param("at")
	if at == "" {
		return false, nil
	}
	if _, err := strconv.ParseUint(at, 10, 63); err != nil {
		t, err := input.Time(at, req.Now)
		switch {
		case err != nil:
			req.query.Del("at")
			return false, api.Errorf(api.Invalid, "%v", err)
		case !t.Before(req.Now):
			req.query.Del("at")
			return true, nil
		case stamp(t) != at:
			req.query.Set("at", stamp(t))
			return true, nil
		}
		// As in the API, a time includes its second.
		if seq := req.site.timeline().SeqAt(t.Add(time.Second - 1)); seq > 0 {
			req.Past, req.Now = &api.Position{Seq: seq, Time: api.TimeOf(t)}, t.Local()
			return false, nil
		}
	}
	position, err := get[api.Position](req, "/v1/position", "at", at)
	if err != nil {
		req.query.Del("at") // so that the page's links lead somewhere
		return false, err
	}
	if madeUp := req.site.timeline().TimeOf(position.Seq); !madeUp.IsZero() && at == strconv.FormatUint(position.Seq, 10) {
		position.Time = api.TimeOf(madeUp)
	}
	req.Past = &position
	if position.Time != "" {
		req.Now = position.Time.Parse().Local()
	}
	return false, nil
}

type realTime struct{}

func (realTime) SeqAt(time.Time) uint64  { return 0 }
func (realTime) TimeOf(uint64) time.Time { return time.Time{} }

func (s *Site) timeline() Timeline { return cmp.Or[Timeline](s.parts.Timeline, realTime{}) }

// LateHistory returns the newest job from before the moment that is shown, if the ledger did not have it by then.
func (req *request) LateHistory() *api.Summary {
	// A job that began just before has merely been on its way.
	jobs, _ := get[api.Page[api.Summary]](req, "/v1/jobs", "until", stamp(req.Now.Add(-time.Minute)), "limit", "1")
	for _, j := range jobs.Items {
		through := strconv.FormatUint(req.Past.Seq, 10)
		if events, err := get[api.Page[api.Event]](req, "/v1/events", "jid", j.JID, "through", through, "limit", "1"); err == nil && len(events.Items) == 0 {
			return &j
		}
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// A choice is a link among several.
type choice struct {
	Label, Link string
	Chosen      bool
}

// EarlierMoments returns links to this page at earlier moments.
func (req *request) EarlierMoments() (links []choice) {
	for _, step := range [][2]string{{"1 minute", "1m"}, {"15 minutes", "15m"}, {"1 hour", "1h"}, {"1 day", "1d"}, {"1 week", "1w"}} {
		at := step[1] // in the present, it counts from the click
		if t, _ := input.Time(at, req.Now); req.Past != nil {
			at = stamp(t)
		}
		links = append(links, choice{Label: step[0], Link: req.Here("at", at, "cursor", "")})
	}
	return links
}

// Kept returns the parameters that stay when the moment changes.
func (req *request) Kept() map[string][]string {
	return changed(req.query, []string{"at", "", "cursor", "", "found", ""})
}

// Seq returns the last event that the page goes by.
func (req *request) Seq() uint64 {
	if req.Past != nil {
		return req.Past.Seq
	}
	return req.Status.Head
}

// time reads a parameter for the API. An age counts from the moment that is shown.
func (req *request) time(name string) (string, error) {
	if req.Param(name) == "" {
		return "", nil
	}
	t, err := input.Time(req.Param(name), req.Now)
	if err != nil {
		return "", api.Errorf(api.Invalid, "%s: %v", name, err)
	}
	return t.Format(time.RFC3339Nano), nil
}
