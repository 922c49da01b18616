package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/dag"
	"jobledger/internal/display"
	"jobledger/projections/job"
)

// A graph is a drawing of services, each to the left of those that it depends on.
type graph struct {
	Width, Height int
	Nodes         []node
	Edges         []edge
	Hidden        int
}

type node struct {
	serviceRow
	X, Y        int
	Link, Note  string
	Peers, Here bool
}

type edge struct {
	Path, Label string
	// Plain has no direction, and AtRisk leads to a service that is failing.
	Plain, Disabled, AtRisk bool
}

// The measures of a graph, in pixels. The template draws a node of this size.
const (
	nodeWidth, nodeHeight = 196, 68
	columnGap, margin     = 64, 12
	// A node takes nodeRoom units of a column, and an edge that passes it one.
	unit, nodeRoom = 14, 6
)

const maxDrawn = 250

// graphOf draws the first of the services, and marks the one that is named.
func graphOf(v *visit, o api.Overview, services []serviceRow, here string) (g graph) {
	g.Hidden, services = max(len(services)-maxDrawn, 0), services[:min(len(services), maxDrawn)]
	// Health must not move anything.
	services = slices.SortedFunc(slices.Values(services), func(a, b serviceRow) int { return strings.Compare(a.Name, b.Name) })
	index := map[string]int{}
	for i, s := range services {
		index[s.Name] = i
		g.Nodes = append(g.Nodes, node{serviceRow: s, Link: v.Link("service", "name", s.Name), Note: noteOn(s), Here: s.Name == here})
	}
	var pairs [][2]int
	for _, e := range display.Edges(o) {
		from, drawn := index[e.From]
		switch to, alsoDrawn := index[e.To]; {
		case !drawn || !alsoDrawn:
		case from == to:
			g.Nodes[from].Peers = true
		default:
			pairs = append(pairs, [2]int{from, to})
			g.Edges = append(g.Edges, edge{
				Label: clip(fmt.Sprintf("%s to %s, as %s", e.From, e.To, e.Label), 300), Plain: e.Plain, Disabled: e.Disabled,
				AtRisk: !e.Plain && !e.Disabled && api.Failing(services[to].Verdict),
			})
		}
	}
	layout := dag.Arrange(len(services), pairs, nodeRoom)
	for i, p := range layout.Nodes {
		g.Nodes[i].X, g.Nodes[i].Y = left(p), middle(p)-nodeHeight/2
	}
	for i, route := range layout.Routes {
		g.Edges[i].Path = pathOf(route)
	}
	g.Width, g.Height = 2*margin+layout.Columns*(nodeWidth+columnGap)-columnGap, int(layout.Height*unit)+margin
	return g
}

func noteOn(s serviceRow) string {
	if len(s.Units) == 0 {
		return "no units"
	}
	worst := s.Shares[0]
	if note := fmt.Sprintf("%s of %s %s", number(worst.N), number(len(s.Units)), worst.Verdict); len(s.Shares) > 1 {
		return note
	}
	return count(len(s.Units), "unit") + " " + string(cmp.Or(worst.Verdict, job.Verdict("without jobs")))
}

func left(p dag.Place) int   { return margin + p.Column*(nodeWidth+columnGap) }
func middle(p dag.Place) int { return margin/2 + int(p.Y*unit) }

// pathOf curves through the gaps between columns, and runs straight across them.
func pathOf(route []dag.Place) string {
	exit, entry := nodeWidth, 0
	if route[0].Column > route[1].Column { // it closes a cycle
		exit, entry = entry, exit
	}
	var path strings.Builder
	for i, to := range route[1:] {
		x0, y0, x1, y1 := left(route[i])+exit, middle(route[i]), left(to)+entry, middle(to)
		fmt.Fprintf(&path, "%c%d %dC%d %d %[4]d %[6]d %[7]d %[6]d", "ML"[min(i, 1)], x0, y0, (x0+x1)/2, y0, y1, x1)
	}
	return path.String()
}
