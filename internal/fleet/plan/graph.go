package plan

import (
	"maps"
	"slices"
)

// Order returns the keys of needs, each after those that it needs, and the least
// first among those that are ready. All that is needed must be a key too.
//
// If there is no such order, it returns a cycle instead: each of its members
// needs the next, and the last is the first again.
func Order(needs map[string][]string) (order, cycle []string) {
	waiting, neededBy := map[string]int{}, Reversed(needs)
	var ready []string
	for _, id := range slices.Sorted(maps.Keys(needs)) {
		if len(needs[id]) == 0 {
			ready = append(ready, id)
		} else {
			waiting[id] = len(needs[id])
		}
	}
	for len(ready) > 0 {
		id := ready[0]
		order, ready = append(order, id), ready[1:]
		for _, next := range neededBy[id] {
			waiting[next]--
			if waiting[next] == 0 {
				delete(waiting, next)
				at, _ := slices.BinarySearch(ready, next)
				ready = slices.Insert(ready, at, next)
			}
		}
	}
	if len(waiting) == 0 {
		return order, nil
	}
	// Whatever still waits needs another that does, so a walk must come round.
	id := slices.Min(slices.Collect(maps.Keys(waiting)))
	for !slices.Contains(cycle, id) {
		cycle = append(cycle, id)
		id = needs[id][slices.IndexFunc(needs[id], func(need string) bool { return waiting[need] > 0 })]
	}
	return nil, append(cycle[slices.Index(cycle, id):], id)
}

// Reach returns all that can be reached from id through next, sorted, and does
// not go on beyond one for which stop is true. Cycles do no harm.
func Reach(next map[string][]string, id string, stop func(string) bool) []string {
	seen := map[string]bool{id: true}
	for todo := []string{id}; len(todo) > 0; todo = todo[1:] {
		for _, other := range next[todo[0]] {
			if !seen[other] && (stop == nil || !stop(other)) {
				todo = append(todo, other)
			}
			seen[other] = true
		}
	}
	delete(seen, id)
	return slices.Sorted(maps.Keys(seen))
}

// Reversed returns the graph with each edge turned round.
func Reversed(edges map[string][]string) map[string][]string {
	reversed := make(map[string][]string, len(edges))
	for _, from := range slices.Sorted(maps.Keys(edges)) {
		reversed[from] = slices.Clip(reversed[from])
		for _, to := range edges[from] {
			reversed[to] = append(reversed[to], from)
		}
	}
	return reversed
}
