package readiness_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"jobledger/internal/readiness"
)

// A script is steps such as "expect:a". After each, "+" or "-" asserts whether
// the tracker is satisfied; "try" and "keep" assert what TryCancelExpect says.
func TestTracker(t *testing.T) {
	for _, c := range []struct {
		budget int
		script string
	}{
		{0, "- done +"},
		{0, "expect:a expect:b done - observe:a - observe:a observe:c - observe:b +"},
		{0, "observe:a expect:a - done +"},
		{0, "expect:a observe:a expect:a done +"},
		{0, "expect:a done expect:b observe:a +"},
		{0, "cancel:a expect:a done +"},
		{0, "expect:a done try:a +"},
		{2, "expect:a expect:b done keep:a keep:b keep:a try:a - keep:b try:b +"},
		{-1, "expect:a done keep:a keep:a keep:a - cancel:a +"},
		{-1, "done + expect:a try:a done +"},
	} {
		tracker := readiness.NewTracker[string](c.budget)
		for i, step := range strings.Fields(c.script) {
			ok := true
			switch verb, key, _ := strings.Cut(step, ":"); verb {
			case "expect":
				tracker.Expect(key)
			case "observe":
				tracker.Observe(key)
			case "cancel":
				tracker.CancelExpect(key)
			case "try", "keep":
				ok = tracker.TryCancelExpect(key) == (verb == "try")
			case "done":
				tracker.ExpectationsDone()
				ok = tracker.Populated()
			default:
				ok = tracker.Satisfied() == (verb == "+")
			}
			if !ok {
				t.Errorf("%s: step %d, %s", c.script, i+1, step)
			}
		}
	}
}

func TestMap(t *testing.T) {
	m := readiness.NewMap[int](1)
	is := func(want string) {
		if got := fmt.Sprint(m.Keys(), m.Waiting(), m.Populated(), m.Satisfied()); got != want {
			t.Helper()
			t.Errorf("got %s, want %s", got, want)
		}
	}
	is("[] [] true true")
	m.Get("b").Expect(1)
	m.Get("a").ExpectationsDone()
	is("[a b] [b] false false")
	m.Get("b").ExpectationsDone()
	is("[a b] [b] true false")
	if m.TryCancel("b") || !m.Has("b") || !m.TryCancel("b") || m.Has("b") || !m.TryCancel("b") {
		t.Error("a budget of one must remove a kind on the second try, for good")
	}
	m.Remove("unknown")
	for _, kind := range []string{"b", "unknown"} {
		m.Get(kind).Expect(1)
		if !m.Get(kind).Satisfied() || !m.Get(kind).Populated() || !m.TryCancel(kind) {
			t.Errorf("%s came back", kind)
		}
	}
	is("[a] [] true true")
	m.Get("c")
	is("[a c] [c] false false")
}

// A Get that checks the tombstone and then creates under another lock lets a
// Remove slip between, and leaves a tracker that blocks readiness for ever.
func TestGetCannotResurrectARemovedKind(t *testing.T) {
	m := readiness.NewMap[int](0)
	for round := range 20_000 {
		kind, start := fmt.Sprint(round), make(chan struct{})
		var racers sync.WaitGroup
		racers.Go(func() { <-start; m.Get(kind) })
		racers.Go(func() { <-start; m.Remove(kind) })
		racers.Go(func() { <-start; m.Get(kind) })
		close(start)
		racers.Wait()
		if !m.Satisfied() {
			t.Fatalf("round %d left %v", round, m.Waiting())
		}
	}
}
