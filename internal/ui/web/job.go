package web

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/internal/ui/terminal"
	"jobledger/projections/job"
)

const (
	// maxCells bounds the grid, which then keeps the worst.
	maxCells = 20_000
	// Up to namedCells have room for their ids, and up to roomyCells for a finger.
	namedCells = 60
	roomyCells = 1000
	shortID    = 12
	groupRows  = 25
	// The first openGroups come with their results, if those are small.
	openGroups  = 4
	smallResult = 128 << 10
	// Any group whose result is tiny shows the start of it while closed.
	tinyResult = 8 << 10
)

type jobPage struct {
	api.Outcomes
	Arguments, Tags string
	Grid            grid
	Shown           []outcome
	Pager           pager
	// Slow is the result of the slowest minion, if that is small.
	Slow *returnPage
	// Unwell lists the failed and missing minions for salt -L, if it can.
	Unwell string
}

type grid struct {
	Size string
	// Long is set if an id needs a wide cell.
	Long   bool
	Cells  []cell
	Hidden int
}

// A cell is one minion in a grid, or one run in a heat map.
type cell struct {
	Verdict     job.Verdict
	Label, Link string
}

// An outcome is a group, with the result of its first minion if that is loaded.
type outcome struct {
	api.Group
	Open   bool
	Result *returnPage
}

// Small reports whether its result loads without being asked for.
func (o outcome) Small() bool { return len(o.Returns) == 1 && o.Returns[0].Size <= smallResult }

func (req *request) outcomes(filter ...string) (api.Outcomes, error) {
	jid := req.Param("jid")
	r, err := getAtMoment[api.Outcomes](req, "/v1/jobs/"+api.PathSegment(jid)+"/outcomes", filter...)
	if err == nil && req.Every > 0 && !moving(&r.Summary, r.Children) {
		req.Every = 4 * time.Second // only a late return can change it
	}
	req.Title = clip(terminal.Inline(r.Fun), 60) + " · " + clip(jid, 60)
	return r, err
}

func moving(j *api.Summary, children []api.Child) bool {
	return j != nil && j.Status == job.StatusRunning || slices.ContainsFunc(children, func(c api.Child) bool { return moving(c.Job, c.Children) })
}

func showJob(req *request) (any, error) {
	verdict := job.Verdict(req.Param("verdict"))
	if !slices.Contains(barOrder, verdict) {
		return nil, api.Errorf(api.Invalid, "verdict must be failed, missing, drifted, changed, ok or pending")
	}
	r, err := req.outcomes("like", req.search("minion"))
	if isNotFound(err) && req.Param("jid") == "last" {
		return nil, req.goToLastJob(err)
	} else if err != nil {
		return nil, err
	}
	p := jobPage{Outcomes: r, Arguments: terminal.Arguments(r.Brief, r.Args)}
	if msgpack.Len(r.Metadata) > 0 {
		p.Tags = r.Metadata.String()
	}
	var outcomes []outcome
	var unwell []string
	for _, g := range r.Groups {
		if api.Failing(g.Verdict) && !result.OnMaster(msgpack.Text(r.Fun)) && !req.query.Has("minion") {
			unwell = append(unwell, g.Minions...)
		}
		if verdict == "" || g.Verdict == verdict {
			outcomes = append(outcomes, outcome{Group: g})
		}
	}
	slices.Sort(unwell)
	p.Unwell, _ = terminal.ListTarget(unwell)
	p.Grid = gridOf(req, r.JID, outcomes)
	p.Shown, p.Pager = bySkip(req, outcomes, groupRows)
	for i := range p.Shown {
		o := &p.Shown[i]
		// Where something went wrong, the rest would only be in the way.
		o.Open = i < openGroups && (o.Verdict == job.Failed || o.Verdict == outcomes[0].Verdict || o.States == nil)
		if o.Small() && (o.Open || o.States == nil && o.Returns[0].Size <= tinyResult) {
			if o.Result, err = resultOf(req, r.Summary, o.Minions[0], o.Group, o.Returns[0]); err != nil {
				return nil, err
			}
		}
	}
	if s := r.Slowest; s != nil && s.Returns[0].Size <= 8*smallResult {
		p.Slow, err = resultOf(req, r.Summary, s.Minions[0], *s, s.Returns[0])
	}
	return p, err
}

// goToLastJob fails with otherwise if there is none.
func (req *request) goToLastJob(otherwise error) error {
	last, err := getAtMoment[api.Page[api.Summary]](req, "/v1/jobs", "limit", "1")
	if len(last.Items) == 0 {
		return cmp.Or(err, otherwise)
	}
	redirect(req.w, req.Here("jid", last.Items[0].JID))
	return nil
}

// key returns an element's id for any text.
func key(text string) string { return fmt.Sprintf("k%.8x", sha256.Sum256([]byte(text))) }

// gridOf orders minions by id, so that each keeps its place as returns arrive.
func gridOf(req *request, jid string, outcomes []outcome) (g grid) {
	link := req.Link("result", "jid", jid) + "&minion="
	for _, o := range outcomes {
		shown := o.Minions[:min(len(o.Minions), maxCells-len(g.Cells))]
		for _, id := range shown {
			g.Long = g.Long || len(id) > shortID
			g.Cells = append(g.Cells, cell{o.Verdict, terminal.Safe(id), link + url.QueryEscape(id)})
		}
		g.Hidden += len(o.Minions) - len(shown)
	}
	slices.SortFunc(g.Cells, func(a, b cell) int { return strings.Compare(a.Label, b.Label) })
	g.Size = "dense"
	if len(g.Cells) <= namedCells {
		g.Size = "named"
	} else if len(g.Cells) <= roomyCells {
		g.Size = "roomy"
	}
	return g
}
