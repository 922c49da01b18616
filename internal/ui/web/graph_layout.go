package web

import (
	"cmp"
	"slices"

	"jobledger/internal/api"
)

// A place is in a column, with its middle at a height.
type place struct {
	Column int
	Y      float64
}

// A layout places a graph in columns, so that edges point to the right unless they
// close a cycle.
type layout struct {
	Nodes []place
	// Routes has the places of each edge, from its start to its end.
	Routes  [][]place
	Columns int
	Height  float64
}

// maxWaypoints bounds the work. Edges beyond it run straight, across whatever is there.
const maxWaypoints = 5000

// A spot is a node, or a waypoint of an edge in a column that it passes.
type spot struct {
	place
	room, wish  float64
	left, right []*spot
}

// arrange lays out n nodes and the edges between them, none from a node to itself.
// A node takes room, and a passing edge 1. It is Sugiyama's method, in brief.
func arrange(n int, edges [][2]int, room float64) (l layout) {
	var columns [][]*spot
	add := func(column int, room float64) *spot {
		for len(columns) <= column {
			columns = append(columns, nil)
		}
		s := &spot{place: place{Column: column}, room: room}
		columns[column] = append(columns[column], s)
		return s
	}
	var nodes []*spot
	for _, column := range columnsOf(n, edges) {
		nodes = append(nodes, add(column, room))
	}
	routes, waypoints := make([][]*spot, len(edges)), 0
	for i, e := range edges {
		from, to := nodes[e[0]], nodes[e[1]]
		route, way := []*spot{from}, cmp.Compare(to.Column, from.Column)
		for column := from.Column + way; column != to.Column && waypoints < maxWaypoints; column += way {
			route, waypoints = append(route, add(column, 1)), waypoints+1
		}
		routes[i] = append(route, to)
		for j, a := range route {
			if b := routes[i][j+1]; way > 0 {
				a.right, b.left = append(a.right, b), append(b.left, a)
			} else {
				a.left, b.right = append(a.left, b), append(b.right, a)
			}
		}
	}
	l.Columns, l.Height = len(columns), settle(columns)
	l.Nodes, l.Routes = placesOf(nodes), api.List(routes, placesOf)
	return l
}

func placesOf(spots []*spot) []place { return api.List(spots, func(s *spot) place { return s.place }) }

// columnsOf puts each node just left of all that it points to. The two ends of an
// edge never share a column.
func columnsOf(n int, edges [][2]int) []int {
	next := make([][]int, n)
	for _, e := range edges {
		next[e[0]] = append(next[e[0]], e[1])
	}
	// A depth of 0 is not yet known, and one of -1 is being sought: a cycle.
	depths := make([]int, n)
	var depth func(int) int
	depth = func(node int) int {
		if depths[node] == 0 {
			depths[node] = -1
			deepest := 0
			for _, other := range next[node] {
				deepest = max(deepest, depth(other))
			}
			depths[node] = deepest + 1
		}
		return depths[node]
	}
	most := 0
	for node := range n {
		most = max(most, depth(node))
	}
	for node := range n {
		depths[node] = most - depths[node]
	}
	return depths
}

// settle moves each spot toward its neighbours, column by column, and returns the height.
func settle(columns [][]*spot) (height float64) {
	for _, column := range columns {
		height = max(height, roomOf(column))
	}
	for _, column := range columns {
		stack(column, height, func(*spot) []*spot { return nil })
	}
	for range 4 {
		for _, column := range slices.Backward(columns) {
			stack(column, height, func(s *spot) []*spot { return s.right })
		}
		for _, column := range columns {
			stack(column, height, func(s *spot) []*spot { return s.left })
		}
	}
	return height
}

func roomOf(column []*spot) (room float64) {
	for _, s := range column {
		room += s.room
	}
	return room
}

// stack puts each spot as near to its neighbours' mean as the others allow.
func stack(column []*spot, height float64, neighbours func(*spot) []*spot) {
	for _, s := range column {
		s.wish = cmp.Or(s.Y, height/2)
		for i, other := range neighbours(s) {
			s.wish += (other.Y - s.wish) / float64(i+1)
		}
	}
	slices.SortStableFunc(column, func(a, b *spot) int { return cmp.Compare(a.wish, b.wish) })
	// Packing from the top and from the bottom both fit, and so does their mean.
	top, rest := 0.0, roomOf(column)
	for _, s := range column {
		top = min(max(top, s.wish-s.room/2), height-rest)
		s.Y, top, rest = (top+s.room/2)/2, top+s.room, rest-s.room
	}
	bottom, rest := height, roomOf(column)
	for _, s := range slices.Backward(column) {
		bottom = max(min(bottom, s.wish+s.room/2), rest)
		s.Y, bottom, rest = s.Y+(bottom-s.room/2)/2, bottom-s.room, rest-s.room
	}
}
