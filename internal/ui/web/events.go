package web

import (
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/ui/terminal"
	"jobledger/subjects"
)

type eventsPage struct {
	api.Outcomes
	Events []eventRow
	Pager  pager
}

type eventRow struct {
	api.Event
	Gist string
}

func showEvents(req *request) (any, error) {
	r, err := req.outcomes()
	if err == nil {
		err = req.hold(req.site.large) // their data comes with them
	}
	if err != nil {
		return nil, err
	}
	page, err := get[api.Page[api.Event]](req, "/v1/events", "jid", r.JID, "through", req.moment().Get("at"), "limit", strconv.Itoa(listRows), "cursor", req.Param("cursor"))
	req.Title = "Events · " + req.Title
	if r.Status != "running" || page.Next != "" {
		req.Every = 0
	} else if req.Every > 0 {
		req.Every = 2 * time.Second
	}
	p := eventsPage{Outcomes: r, Pager: req.byCursor(page.Next)}
	for _, e := range page.Items {
		p.Events = append(p.Events, eventRow{e, clip(gistOf(e, r.Groups), 300)})
	}
	return p, err
}

// gistOf gives a state run's verdict, since its first line says nothing.
func gistOf(e api.Event, groups []api.Group) string {
	for _, g := range groups {
		if !e.Lost && e.Kind == subjects.Return && g.States != nil && len(g.Returns) == 1 && slices.Contains(g.Minions, e.Minion) {
			return fmt.Sprint(g.Verdict, ": ", g.Reason)
		}
	}
	return terminal.Gist(e)
}

// downloadEvent passes the API's own answer on.
func downloadEvent(req *request) (any, error) {
	seq, err := strconv.ParseUint(req.Param("seq"), 10, 63)
	if err != nil || seq == 0 || seq > req.Status.Head {
		return nil, api.Errorf(api.Invalid, "seq must be that of an event, from 1 to %d", req.Status.Head)
	}
	req.attach(fmt.Sprint("event-", seq), ".json")
	return nil, req.call(req.w, api.JSON, fmt.Sprint("/v1/events/", seq), nil)
}

func downloadProof(req *request) (any, error) {
	jid := req.Param("jid")
	d, path := &download{answer{header: http.Header{}}, req, jid}, "/v1/jobs/"+api.PathSegment(jid)+"/proof"
	if err := req.call(d, api.Msgpack, path, nil); err != nil || d.status == http.StatusOK {
		return nil, err
	}
	return nil, d.failure(req.ctx, path)
}

// A download passes a proof on as it comes, and keeps a failure back for a page.
type download struct {
	answer
	req *request
	jid string
}

func (d *download) WriteHeader(status int) {
	d.status = status
	if status == http.StatusOK {
		maps.Copy(d.req.w.Header(), d.header)
		d.req.attach(d.jid, ".proof")
	}
}

func (d *download) Write(b []byte) (int, error) {
	if d.status == http.StatusOK {
		return d.req.w.Write(b)
	}
	return d.answer.Write(b)
}

// Unwrap lets the API set deadlines.
func (d *download) Unwrap() http.ResponseWriter { return d.req.w }

// attach makes the answer a file, whose name is harmless on any system.
func (req *request) attach(name, extension string) {
	name = strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	req.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name[:min(len(name), 100)] + extension}))
}
