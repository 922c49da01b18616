package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"jobledger/internal/api"
	"jobledger/internal/ui/terminal"
	"jobledger/projections/job"
)

// A graph is a drawing of services, each to the left of those that it depends on.
type graph struct {
	Width, Height, NodeWidth int
	// Cluster is left out of the labels, if all have the same.
	Cluster string
	Nodes   []node
	Edges   []edge
	Hidden  int
}

type node struct {
	serviceRow
	X, Y              int
	Link, Label, Note string
	Peers, Here       bool
}

type edge struct {
	Path, Label string
	// Plain has no direction, and AtRisk leads to a service that is failing.
	Plain, Disabled, AtRisk bool
}

// The measures of a graph, in pixels. The template draws a node of this height.
const (
	leastWidth, nodeHeight = 196, 68
	// A label has at most maxLabel letters, each of at most about letterWidth.
	maxLabel, letterWidth = 44, 9
	columnGap, margin     = 64, 12
	// A node takes nodeRoom units of a column, and an edge that passes it one.
	unit, nodeRoom = 14, 6
)

// Wide reports whether the graph could not be read if it were shrunk to fit the page.
func (g graph) Wide() bool { return g.Width > 1400 }

const maxDrawn = 250

// graphOf draws the first of the services, and marks the one that is named.
func graphOf(req *request, o api.Overview, services []serviceRow, here string) (g graph) {
	g.Hidden, services = max(len(services)-maxDrawn, 0), services[:min(len(services), maxDrawn)]
	// Health must not move anything.
	services = slices.SortedFunc(slices.Values(services), func(a, b serviceRow) int { return strings.Compare(a.Name, b.Name) })
	index := map[string]int{}
	for i, s := range services {
		index[s.Name] = i
		g.Nodes = append(g.Nodes, node{serviceRow: s, Link: req.Link("service", "name", s.Name), Note: noteOn(s), Here: s.Name == here})
	}
	g.label()
	var pairs [][2]int
	for _, e := range terminal.Edges(o) {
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
	arranged := arrange(len(services), pairs, nodeRoom)
	for i, p := range arranged.Nodes {
		g.Nodes[i].X, g.Nodes[i].Y = g.left(p), middle(p)-nodeHeight/2
	}
	for i, route := range arranged.Routes {
		g.Edges[i].Path = g.pathOf(route)
	}
	g.Width, g.Height = 2*margin+arranged.Columns*(g.NodeWidth+columnGap)-columnGap, int(arranged.Height*unit)+margin
	return g
}

// label names the nodes, and makes them wide enough for that.
func (g *graph) label() {
	g.NodeWidth = leastWidth
	if len(g.Nodes) > 0 {
		cluster, _, _ := strings.Cut(g.Nodes[0].Name, ":")
		if !slices.ContainsFunc(g.Nodes, func(n node) bool { return !strings.HasPrefix(n.Name, cluster+":") || n.Name == cluster+":" }) {
			g.Cluster = cluster
		}
	}
	for i, n := range g.Nodes {
		label := terminal.Safe(n.Name)
		if g.Cluster != "" {
			label = terminal.Safe(n.Name[len(g.Cluster)+1:])
		}
		if excess := runewidth.StringWidth(label) - maxLabel; excess > 0 { // names differ at their ends
			label = runewidth.TruncateLeft(label, excess+1, "…")
		}
		g.Nodes[i].Label, g.NodeWidth = label, max(g.NodeWidth, 48+letterWidth*runewidth.StringWidth(label))
	}
}

// Inside returns a node's width without some margins.
func (g graph) Inside(margins int) int { return g.NodeWidth - margins }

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

func (g *graph) left(p place) int { return margin + p.Column*(g.NodeWidth+columnGap) }

func middle(p place) int { return margin/2 + int(p.Y*unit) }

// pathOf curves through the gaps between columns, and runs straight across them.
func (g *graph) pathOf(route []place) string {
	exit, entry := g.NodeWidth, 0
	if route[0].Column > route[1].Column { // it closes a cycle
		exit, entry = entry, exit
	}
	var path strings.Builder
	for i, to := range route[1:] {
		x0, y0, x1, y1 := g.left(route[i])+exit, middle(route[i]), g.left(to)+entry, middle(to)
		fmt.Fprintf(&path, "%c%d %dC%d %d %[4]d %[6]d %[7]d %[6]d", "ML"[min(i, 1)], x0, y0, (x0+x1)/2, y0, y1, x1)
	}
	return path.String()
}
