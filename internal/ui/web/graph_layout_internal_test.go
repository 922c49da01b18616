package web

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestArrange(t *testing.T) {
	const room = 6
	rapid.Check(t, func(t *rapid.T) {
		n, acyclic := rapid.IntRange(1, 15).Draw(t, "n"), rapid.Bool().Draw(t, "acyclic")
		var edges [][2]int
		for _, e := range rapid.SliceOfN(rapid.IntRange(0, n*n-1), 0, 40).Draw(t, "edges") {
			if from, to := e/n, e%n; from < to || from > to && !acyclic {
				edges = append(edges, [2]int{from, to})
			}
		}
		l := arrange(n, edges, room)
		const slack = 1e-6
		for i, a := range l.Nodes {
			if a.Column >= l.Columns || a.Y < room/2-slack || a.Y > l.Height-room/2+slack {
				t.Fatalf("node %d is outside %+v", i, l)
			}
			for _, b := range l.Nodes[:i] {
				if a.Column == b.Column && math.Abs(a.Y-b.Y) < room-slack {
					t.Fatalf("%v and %v overlap", a, b)
				}
			}
		}
		for i, route := range l.Routes {
			from, to := l.Nodes[edges[i][0]], l.Nodes[edges[i][1]]
			if route[0] != from || route[len(route)-1] != to || from.Column == to.Column || acyclic && from.Column > to.Column {
				t.Fatalf("edge %v goes from %v to %v by %v", edges[i], from, to, route)
			}
			for _, way := range route[1 : len(route)-1] {
				for _, node := range l.Nodes {
					if node.Column == way.Column && math.Abs(node.Y-way.Y) < room/2 {
						t.Fatalf("edge %v runs through %v", edges[i], node)
					}
				}
			}
		}
	})
}
