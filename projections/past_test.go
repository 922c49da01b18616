package projections_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/load"
	"jobledger/projections/states"
	"jobledger/subjects"
)

var histories = flag.Uint64("histories", 1, "how many made-up histories the past is tried on")

type object = map[string]any

// A story makes up the events of jobs that overlap, and go wrong in all ways.
type story struct {
	*rand.Rand
	start time.Time
	// singles is how many runs in ten are no highstates.
	singles int
}

func (s story) minions() (some []string) {
	for _, id := range []string{"a", "b", "c", "d"} {
		if s.IntN(3) > 0 {
			some = append(some, id)
		}
	}
	return some
}

func (s story) run() object {
	run := object{}
	for i, id := range []string{"x", "y", "z"} {
		state := object{"result": s.IntN(5) > 0, "changes": object{}, "__sls__": "app", "__run_num__": i, "duration": s.IntN(9)}
		switch s.IntN(4) {
		case 0:
			state["changes"] = object{"diff": "new"}
		case 1:
			state["result"], state["comment"] = true, "State was not run because none of the onchanges reqs changed"
		}
		if s.IntN(6) > 0 {
			run["file_|-"+id+"_|-/etc/"+id+"_|-managed"] = state
		}
	}
	return run
}

// record returns the nth event, which mostly belongs to a recent job.
func (s story) record(n int) ledger.Record {
	number := max(n/4-s.IntN(1+s.IntN(5)), 0)
	data := object{"fun": []string{"state.apply", "state.apply", "state.apply", "state.apply", "test.ping", "saltutil.find_job", "state.apply"}[number%7]}
	r := ledger.Record{JID: fmt.Sprint("j", number), Occurred: s.start.Add(time.Duration(n-s.IntN(8)) * time.Minute)}
	if s.IntN(5) == 0 {
		r.Occurred = time.Time{}
	}
	switch dice := s.IntN(12); {
	case dice < 2:
		r.Kind, data["minions"], data["user"] = subjects.Publish, s.minions(), "ops"
		data["tgt"], data["tgt_type"] = append(s.minions(), "typo"), "list"
	case dice < 3:
		r.Kind, data["minions"], data["syndic"] = subjects.Expect, append(s.minions(), fmt.Sprint("new", n%3)), []string{"", "", "d", "new0"}[s.IntN(4)]
	case dice < 4:
		r.Kind, data["minions"] = subjects.Missing, s.minions()
	default:
		r.Kind, r.Minion, data["return"] = subjects.Return, []string{"a", "a", "a", "a", "b", "c", "d"}[s.IntN(7)], s.run()
		data["fun_args"] = [][]string{{}, {}, {}, {}, {}, {"test=True"}}[s.IntN(6)]
		if s.IntN(10) < s.singles {
			data["fun_args"] = []string{fmt.Sprint("sls", s.IntN(1+s.IntN(12)))}
		}
		if s.IntN(9) == 0 {
			data["metadata"] = object{"ticket": n}
		}
	}
	r.Data = lt.Must(ledger.ValueOf(data))
	return r
}

func page[T any](items []T, _ any, err error) []T { return lt.Must(items, err) }

func (s story) answers(ctx context.Context, log *ledger.Log, store *projections.Store) (texts []string) {
	all := states.Query{Minions: func(string) bool { return true }}
	for _, answer := range []any{
		page(job.List(ctx, store, job.Query{Lookups: true})),
		page(job.List(ctx, store, job.Query{Target: "*", Statuses: []job.Status{job.StatusRunning, job.StatusChanged}})),
		page(job.History(ctx, store, job.Query{Minion: "b", Statuses: []job.Status{job.StatusIncomplete, job.StatusFailed}})),
		page(job.Minions(ctx, store, job.MinionQuery{Runs: 3})),
		page(job.Minions(ctx, store, job.MinionQuery{Retired: true})),
		lt.Must(job.MachineHealths(ctx, store, nil)),
		lt.Must(job.Trend(ctx, store, s.start.Add(-time.Hour), s.start.Add(25*time.Hour), 2*time.Hour)),
		lt.Must(states.Diagnose(ctx, store, "a")),
		page(states.List(ctx, store, all)),
		page(states.Show(ctx, store, "x", all)),
		page(states.Changes(ctx, log, store, states.ChangeQuery{Page: projections.Page{Limit: 5}})),
	} {
		texts = append(texts, string(lt.Must(json.Marshal(answer))))
	}
	return texts
}

func TestThePastIsWhatThePresentWas(t *testing.T) {
	t.Parallel()
	for seed := range *histories {
		ctx, s := t.Context(), story{rand.New(rand.NewPCG(seed, 0)), time.Now().Add(-24 * time.Hour), int(3+5*seed) % 10}
		log, _ := lt.Log(t)
		store := openViews(t.TempDir(), log, job.View, states.View)
		expect := func(seq uint64, want []string) {
			for i, got := range s.answers(projections.AsOf(ctx, seq), log, store) {
				if got != want[i] {
					t.Fatalf("seed %d, answer %d at event %d:\n got %s\nwant %s", seed, i, seq, got, want[i])
				}
			}
		}
		was := map[uint64][]string{0: s.answers(ctx, log, store)}
		length := []int{70, 300}[min(seed, 1)] // the store notes the date after 64
		for n := 0; n < length; {
			var records []ledger.Record
			for range length/10 + s.IntN(length/4) {
				records, n = append(records, s.record(n)), n+1
			}
			lt.Must(log.AppendAll(ctx, records))
			now := time.Now().Format(time.RFC3339)
			gap := lt.Must(ledger.ValueOf(object{"cause": "dropped", "count": 1, "from": now, "until": now, "jids": []string{fmt.Sprint("j", s.IntN(n/4+1))}}))
			lt.Must(log.AppendGap(ctx, fmt.Sprint(n), ledger.Record{Master: "master", Data: gap}))
			seq := lt.Must(log.Retire(ctx, ledger.Retirement{Minions: []string{"c"}}))
			was[seq] = s.answers(ctx, log, store)
		}
		for seq, want := range was {
			expect(seq, want)
		}

		var erased []string
		for number := s.IntN(3); number < length/4; number += 3 {
			erased = append(erased, fmt.Sprint("j", number))
		}
		lt.Must(log.Remove(ctx, ledger.Removal{Kind: subjects.Erase, JIDs: erased, Reason: "test"}))
		seq := 1 + s.Uint64N(uint64(length))
		refolded := lt.Must(store.At(seq))
		expect(seq, s.answers(ctx, log, refolded))
		lt.Check(refolded.Close())
		expectAsIfFresh(t, store)
		lt.Check(store.Close())
	}
}

func TestAPastThatIsNotKeptIsRefused(t *testing.T) {
	t.Parallel()
	log := fill(t, 2, 1)
	store := openViews(t.TempDir(), log, job.View, load.View)
	defer store.Close()
	ctx := projections.AsOf(t.Context(), 1)
	_, totals := job.CountAll(ctx, store)
	for _, err := range []error{totals, store.Read(ctx, load.View, func(*projections.Rows) { t.Error("it was read") })} {
		if !errors.Is(err, ledger.ErrInvalid) {
			t.Error(err)
		}
	}
}
