package terminal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"jobledger/internal/api"
	"jobledger/projections/topology"
)

type graphNode struct {
	lines []string
	fill  string
}

type graphEdge struct {
	from, to int
	Edge
}

// fills go with the verdict that each label also spells out.
var fills = map[string]string{
	"ok": "#d3f0d3", "changed": "#cfeef5", "drifted": "#fbeec1", "failed": "#f7c6c6", "missing": "#e8d0f2", "": "#eeeeee", "pending": "#eeeeee",
}

// unitsDrawn is how many units a service lists: all, or its worst.
const unitsDrawn = 6

// graphOf returns a drawing of the services and their relations. Nodes go by their
// indexes, so that what people wrote is only ever a label.
func graphOf(o api.Overview) (nodes []graphNode, edges []graphEdge) {
	index := map[string]int{}
	for i, service := range o.Services {
		index[service.Name] = i
		lines := []string{service.Name}
		if len(service.Units) > unitsDrawn {
			lines = append(lines, unitCounts(service.Units))
		}
		for _, u := range worst(service.Units, unitsDrawn, func(u api.Unit) int { return rank(u.Verdict) }) {
			lines = append(lines, fmt.Sprintf("%s on %s: %s", u.Name, cmp.Or(u.Machine, "no machine"), cmp.Or(u.Verdict, "no jobs")))
		}
		if n := len(service.AffectedBy); n > 0 {
			lines = append(lines, "depends on "+count(n, "failing service"))
		}
		nodes = append(nodes, graphNode{lines, fills[string(service.Verdict)]})
	}
	for _, e := range Edges(o) {
		edges = append(edges, graphEdge{index[e.From], index[e.To], e})
	}
	return nodes, edges
}

// An Edge is a line between two services, which points at the dependency unless it is Plain.
type Edge struct {
	From, To, Label string
	Plain, Disabled bool
}

// Edges returns the lines that the relations are drawn as.
func Edges(o api.Overview) (edges []Edge) {
	for _, r := range o.Relations {
		names := slices.Sorted(maps.Keys(r.Services))
		first := slices.IndexFunc(names, func(name string) bool { return r.Services[name].Role == topology.Client })
		for i, name := range names {
			if from := names[max(first, 0)]; i != max(first, 0) || r.Services[name].Role == topology.Peer && len(names) == 1 {
				plain := first < 0 || r.Services[name].Role != topology.Server
				edges = append(edges, Edge{from, name, r.Services[from].Name, plain, r.Disabled})
			}
		}
	}
	return edges
}

// Dot draws the services for Graphviz. An arrow points at a dependency.
func (s *Screen) Dot(o api.Overview) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`).Replace
	nodes, edges := graphOf(o)
	s.Linef("digraph topology {\n  node [shape=box, style=\"rounded,filled\"];")
	for i, n := range nodes {
		s.Linef(`  s%d [label="%s", fillcolor="%s"];`, i, escape(safeLines(n.lines)), n.fill)
	}
	for _, e := range edges {
		var style string
		if e.Plain {
			style += ", dir=none"
		}
		if e.Disabled {
			style += ", style=dotted"
		}
		s.Linef(`  s%d -> s%d [label="%s"%s];`, e.from, e.to, escape(Safe(e.Label)), style)
	}
	s.Linef("}")
}

// Mermaid draws the services as a flowchart. An arrow points at a dependency.
func (s *Screen) Mermaid(o api.Overview) {
	nodes, edges := graphOf(o)
	s.Linef("flowchart TD")
	for i, n := range nodes {
		s.Linef("  s%d[\"%s\"]\n  style s%[1]d fill:%[3]s,color:#000", i, mermaidText(safeLines(n.lines)), n.fill)
	}
	for _, e := range edges {
		arrow := "-->"
		if e.Disabled {
			arrow = "-.->"
		} else if e.Plain {
			arrow = "---"
		}
		s.Linef(`  s%d %s|"%s"| s%d`, e.from, arrow, mermaidText(Safe(e.Label)), e.to)
	}
}

func safeLines(lines []string) string { return strings.Join(api.List(lines, Safe), "\n") }

// mermaidText writes as an entity whatever could be markup, Markdown or a directive.
func mermaidText(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\n':
			b.WriteString("<br>")
		case unicode.IsLetter(r), unicode.IsDigit(r), strings.ContainsRune(" :/.,-", r):
			b.WriteRune(r)
		default:
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
