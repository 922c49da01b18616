package projections_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"jobledger/internal/storage/rows/rowkey"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
)

// held returns the view with a fold that stops before an event, until it is released.
func (v *counter) held(seq uint64) (_ projections.View, release func()) {
	view, gate := v.View, make(chan struct{})
	view.Fold = func(rows *projections.Rows, e ledger.Event) {
		if e.Seq == seq {
			<-gate
		}
		v.Fold(rows, e)
	}
	return view, sync.OnceFunc(func() { close(gate) })
}

func named(name string, version int) *counter {
	v := newCounter(version)
	v.Name = name
	return v
}

func openViews(dir string, log *ledger.Log, views ...projections.View) *projections.Store {
	return lt.Must(projections.Open(dir, log, projections.Options{Views: views}))
}

// folded returns the directory of a store that has the whole log in the views.
func folded(t *testing.T, log *ledger.Log, views ...projections.View) string {
	dir := t.TempDir()
	s := openViews(dir, log, views...)
	lt.Check(s.Sync(t.Context()))
	lt.Check(s.Close())
	return dir
}

func expectViews(t *testing.T, s *projections.Store, want ...projections.ViewStatus) {
	t.Helper()
	lt.Eventually(t, fmt.Sprintf("%+v", want), func() bool { return slices.Equal(s.Views(), want) })
}

func expectAsIfFresh(t *testing.T, s *projections.Store) {
	t.Helper()
	lt.Must(s.Compare(t.Context(), func(view, key string) bool {
		t.Errorf("row %q of view %q differs from a fresh fold", key, view)
		return true
	}))
}

func TestANewViewCatchesUpWhileTheOthersAnswer(t *testing.T) {
	t.Parallel()
	log, old, added := fill(t, 20, 1), named("old", 1), named("new", 1)
	dir := folded(t, log, named("old", 1).View)
	view, release := added.held(6)
	s := openViews(dir, log, old.View, view)
	defer s.Close()
	defer release()

	lt.Must(log.Return(t.Context(), "K", "m", ledger.Result{Retcode: 5}))
	if sum := old.sum(t, s); sum != 25 || old.folds.Load() != 1 {
		t.Errorf("the old view has the sum %d after %d folds", sum, old.folds.Load())
	}
	expectViews(t, s, projections.ViewStatus{Name: "old", Version: 1, Position: 21, Ready: true}, projections.ViewStatus{Name: "new", Version: 1, Position: 5})

	err := s.Read(projections.Impatient(t.Context()), view, func(*projections.Rows) { t.Error("it was read") })
	if _, ok := errors.AsType[projections.NotReadyError](err); !ok || !errors.Is(err, ledger.ErrUnavailable) ||
		!strings.Contains(err.Error(), "the new view is not ready, at event 5 of 21 (23%)") {
		t.Errorf("the new view answered: %v", err)
	}

	release()
	if sum := added.sum(t, s); sum != 25 || added.folds.Load() != 21 || old.folds.Load() != 1 {
		t.Errorf("the new view has the sum %d after %d folds, and the old one has had %d", sum, added.folds.Load(), old.folds.Load())
	}
	expectAsIfFresh(t, s)
}

func TestACompatibleVersionStandsInUntilTheNewOneHasCaughtUp(t *testing.T) {
	t.Parallel()
	log, changed := fill(t, 20, 1), newCounter(3)
	// The old version counted wrongly, which shows whose rows answer.
	dir := folded(t, log, projections.View{Name: changed.Name, Version: 2, Fold: func(rows *projections.Rows, _ ledger.Event) { rows.Put("sum", 100) }})
	changed.Compatible = 2
	view, release := changed.held(6)
	s := openViews(dir, log, view)
	defer s.Close()
	defer release()

	lt.Must(log.Return(t.Context(), "K", "m", ledger.Result{Retcode: 5}))
	if sum := changed.sum(t, s); sum != 105 {
		t.Errorf("the stand-in has the sum %d", sum)
	}
	expectViews(t, s, projections.ViewStatus{Name: changed.Name, Version: 3, Position: 5, StandIn: 2, Ready: true})

	release()
	lt.Check(s.Sync(t.Context()))
	if sum := changed.sum(t, s); sum != 25 {
		t.Errorf("the new version has the sum %d", sum)
	}
	expectViews(t, s, projections.ViewStatus{Name: changed.Name, Version: 3, Position: 21, Ready: true})
	expectAsIfFresh(t, s)
}

// format1 returns the directory of a store that the first release has folded a log into, with the sum 100.
func format1(t *testing.T, log *ledger.Log) string {
	dir, head := t.TempDir(), lt.Must(log.Head(t.Context()))
	db := lt.Must(pebble.Open(filepath.Join(dir, "pebble"), &pebble.Options{}))
	for key, value := range map[string]any{
		rowkey.Part("") + "checkpoint": map[string]any{
			"Versions": "2 counter/1 gone/7", "Position": head, "SetAside": 0, "Removals": 0, "Erasures": 0, "Mark": lt.Must(log.Event(t.Context(), head)).Hash,
		},
		rowkey.Part("counter") + "sum": 100,
		rowkey.Part("gone") + "sum":    7,
	} {
		lt.Check(db.Set([]byte(key), lt.Must(ledger.ValueOf(value)), pebble.NoSync))
	}
	lt.Check(errors.Join(db.Flush(), db.Close()))
	return dir
}

func TestAStandInOutlivesTheDiscoveryOfAWrongClock(t *testing.T) {
	t.Parallel()
	var history []lt.Message
	for i, days := range []int{-3, 400, -2, -1} {
		history = append(history, lt.Message{Recorded: time.Now().AddDate(0, 0, days), Subject: fmt.Sprint("job.J.ret.", i), Data: `{"return":1,"retcode":1}`})
	}
	log, _ := lt.LogOf(t, history...)
	changed := newCounter(2)
	changed.Compatible = 1
	view, release := changed.held(4)
	s := openViews(format1(t, log), log, view)
	defer s.Close()
	defer release()

	lt.Eventually(t, "the second fold", func() bool { return s.Views()[0].Position == 3 }) // the first ends before that event
	if sum := changed.sum(t, s); sum != 100 {
		t.Errorf("the stand-in has the sum %d", sum)
	}
	release()
	expectAsIfFresh(t, s)
}

func TestTheViewsOfFormat1StandIn(t *testing.T) {
	t.Parallel()
	log, changed := fill(t, 20, 1), newCounter(2)
	dir := format1(t, log)
	changed.Compatible = 1
	view, release := changed.held(1)
	s := openViews(dir, log, view)
	defer s.Close()
	defer release()

	if sum := changed.sum(t, s); sum != 100 {
		t.Errorf("the stand-in has the sum %d", sum)
	}
	release()
	expectAsIfFresh(t, s)
	if sum := changed.sum(t, s); sum != 20 || s.Divergence() != "" {
		t.Errorf("the new version has the sum %d; divergence %q", sum, s.Divergence())
	}
}

// Each round adds a view and changes another, and the store closes wherever they have got to.
func TestCatchingUpSurvivesWritesAndRestarts(t *testing.T) {
	t.Parallel()
	log, dir := fill(t, 300, 1), t.TempDir()
	writing, done := context.WithCancel(t.Context())
	written := 300
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; writing.Err() == nil && written < 3000; written++ {
			lt.Must(log.Return(t.Context(), "K", fmt.Sprint(written), ledger.Result{Retcode: 1}))
		}
	})
	first := named("first", 1)
	views := []projections.View{{}, first.View}
	for round := 1; round <= 8; round++ {
		changed := named("changed", round)
		changed.Compatible = 1
		views[0] = changed.View
		views = append(views, named(fmt.Sprint(round), 1).View)
		s, floor := openViews(dir, log, views...), int(lt.Must(log.Head(t.Context())))
		if a, b := first.sum(t, s), changed.sum(t, s); min(a, b) < floor {
			t.Errorf("round %d read %d and %d after %d were acknowledged", round, a, b, floor)
		}
		lt.Check(s.Close())
	}
	s := openViews(dir, log, views...)
	defer s.Close()
	lt.Check(s.Sync(t.Context()))
	done()
	writer.Wait()
	for _, view := range views {
		if sum := (&counter{View: view}).sum(t, s); sum != written {
			t.Errorf("view %s has the sum %d of %d", view.Name, sum, written)
		}
	}
	expectAsIfFresh(t, s)
}
