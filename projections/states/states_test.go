package states_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"jobledger/internal/result"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/states"
	"jobledger/subjects"
)

type object = map[string]any

type fixture struct {
	*testing.T
	log   *ledger.Log
	store *projections.Store
}

func setup(t *testing.T) fixture {
	log, _ := lt.Log(t)
	store := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{states.View}}))
	t.Cleanup(func() { lt.Check(store.Close()) })
	return fixture{t, log, store}
}

var start = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// run makes the nth run of a minion. Each state is its id and then . (ok), c (changed) or F (failed), and an argument is any other word.
func run(n int, minion, revision, words string) ledger.Record {
	value, args := object{}, []string{}
	for i, word := range strings.Fields(words) {
		id, how := word[:len(word)-1], word[len(word)-1]
		if how != '.' && how != 'c' && how != 'F' {
			args = append(args, word)
			continue
		}
		state := object{"result": how != 'F', "changes": object{}, "__sls__": "app", "__run_num__": i, "duration": 1 + (n+i)%7}
		if how == 'c' {
			state["changes"] = object{"diff": fmt.Sprint(n)}
		}
		value[fmt.Sprintf("file_|-%[1]s_|-/etc/%[1]s_|-managed", id)] = state
	}
	data := object{"fun": "state.apply", "fun_args": args, "return": value, result.RevisionKey: object{"states": object{"commit": revision}}}
	return ledger.Record{Kind: subjects.Return, JID: fmt.Sprint("j", n), Minion: minion, Occurred: start.Add(time.Duration(n) * time.Hour), Data: lt.Must(ledger.ValueOf(data))}
}

func (f fixture) add(records ...ledger.Record) { lt.Must(f.log.AppendAll(f.Context(), records)) }

func (f fixture) changes(q states.ChangeQuery) (all []states.Change) {
	for {
		page, next, err := states.Changes(f.Context(), f.log, f.store, q)
		lt.Check(err)
		all, q.Cursor = append(all, page...), next
		if next == "" {
			return all
		}
	}
}

func (f fixture) list(q states.Query) []states.State {
	q.Minions = func(string) bool { return true }
	all, _, err := states.List(f.Context(), f.store, q)
	lt.Check(err)
	return all
}

func TestIntents(t *testing.T) {
	t.Parallel()
	f := setup(t)
	cases := map[string]states.Intent{
		"1:ac":                         states.Intended,
		"1:a. | 1:ac":                  states.Corrective,
		"1:a. | 2:ac":                  states.Intended,
		":a. | 1:ac":                   "",
		"1:a. | :ac":                   "",
		"1:a. | 2:app b. | 2:ac":       states.Intended,
		"1:a. | 2:test=True a. | 2:ac": states.Intended,
		"1:a. | 2:aF | 2:ac":           states.Intended,
		"1:a. | 1:aF | 1:ac":           states.Corrective,
		"1:a. | 1:pillar=x ac":         states.Intended,
		"1:pillar=x a. | 1:ac":         states.Intended,
		"1:pillar=token=x a. | 1:pillar=token=y ac": "",
		"1:a. | 1:saltenv=next ac":                  states.Intended,
		"1:a. | 2:terse=True b. | 2:b. ac":          states.Corrective,
		"1:a. | 2:web terse=True | 2:b. ac":         states.Intended,
	}
	for history, want := range cases {
		for n, step := range strings.Split(history, " | ") {
			revision, words, _ := strings.Cut(step, ":")
			f.add(run(n, history, revision, words))
		}
		if got := f.changes(states.ChangeQuery{Minion: history})[0].Intent; got != want {
			t.Errorf("%s: %q, want %q", history, got, want)
		}
	}
}

func TestRepeats(t *testing.T) {
	t.Parallel()
	f := setup(t)
	var jids, want []string
	// A star marks the runs that may go.
	for minion, history := range []string{
		"1:a. | *1:a. | *1:a. | 1:a.",
		"1:ac | *1:a. | 1:ac | 1:a.",
		"1:a. | 1:a. | 1:aF | 1:a. | *1:a. | 1:a.",
		"1:a. | 2:a. | *2:a. | 2:ac",
		"1:a. b. | 1:a. | *1:a. | 1:a.",
		"1:a. | 1:web b. | *1:a. | *1:web b. | 1:a. | 1:web b.",
		"1:a. | 1:web aF | 1:a. | 1:a.",
		"1:a. | 1:pillar=x a. | 1:a. | 1:a.",
		"1:a. | 1:test=True a. | *1:test=True a. | 1:a. | 1:test=True a.",
		"1:a. | 1:a. | 1:web b. | 1:aF",
		"1:a. | 1:a. | 1:test=True a. | 1:aF",
		"1:a. | 1:a. | 1:web b.",
	} {
		for step := range strings.SplitSeq(history, " | ") {
			step, repeats := strings.CutPrefix(step, "*")
			revision, words, _ := strings.Cut(step, ":")
			r := run(len(jids), fmt.Sprint("minion", minion), revision, words)
			f.add(r)
			jids = append(jids, r.JID)
			if repeats {
				want = append(want, r.JID)
			}
		}
	}
	if got := lt.Must(states.Repeats(t.Context(), f.store, jids)); !slices.Equal(got, want) {
		t.Errorf("%q, want %q", got, want)
	}
}

func TestFlapping(t *testing.T) {
	t.Parallel()
	f := setup(t)
	cases := map[string]bool{"ccc": true, "c.cc.c": true, "cc": false, "c..c..c": false, ".F.F": true, "..FF..": false, "FFFF": false, "ccc..........": false}
	for history := range cases {
		for n, how := range history {
			f.add(run(20*n, history, "", "a"+string(how)+" b."))
		}
		for n := range 55 { // which must not push the highstates out
			f.add(run(1000+n, history, "", fmt.Sprint("web", max(n, 12), " z.")))
		}
	}
	flapping := f.list(states.Query{Flapping: true})
	for history, want := range cases {
		if len(flapping) != 1 || slices.Contains(flapping[0].Minions, history) != want {
			t.Errorf("%s: %+v", history, flapping)
		}
	}
}

func TestAHighstateForgetsStatesAndAnotherRunDoesNot(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.add(run(0, "m", "", "old. kept."), run(1, "m", "", "kept."), run(2, "m", "", "web extraF"), run(0, "n", "", "kept."))
	var got []string
	for _, s := range f.list(states.Query{}) {
		got = append(got, fmt.Sprint(s.State, s.Total, s.Failing, s.Minions))
	}
	if want := []string{"extra1 1 [m]", "kept2 0 [m n]"}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestRareChangesAreFoundBeyondTheCommonOnes(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.add(run(0, "old", "1", "rarec"), run(1, "old", "1", "rarec"), run(2, "other", "1", "rarec"))
	var common []string
	for i := range 1100 {
		common = append(common, fmt.Sprint("s", i, "c"))
	}
	f.add(run(3, "new", "", strings.Join(common, " ")), run(4, "new", "", strings.Join(common, " ")))
	for want, queries := range map[int][]states.ChangeQuery{
		3:    {{Name: "/etc/rare"}, {State: "*ar*"}, {State: "rare", Source: "a*"}, {Minion: "o*"}, {Until: start.Add(3 * time.Hour)}},
		1:    {{Corrective: true}, {Name: "*rare", Minion: "old", Since: start.Add(time.Hour)}},
		2203: {{}, {Source: "app"}},
	} {
		for _, q := range queries {
			q.Limit = want/2 + 1
			if got := f.changes(q); len(got) != want || !slices.IsSortedFunc(got, func(a, b states.Change) int { return b.Run.Time.Compare(a.Run.Time) }) {
				t.Errorf("%+v: %d changes, want %d", q, len(got), want)
			}
		}
	}
}

func TestARunKeepsOnlySoManyDiffsAndTheRestComeFromTheLog(t *testing.T) {
	t.Parallel()
	f, results := setup(t), object{}
	for i := range 30 {
		results[fmt.Sprintf("file_|-%d_|-a_|-managed", i)] = object{"result": true, "changes": object{"diff": strings.Repeat(fmt.Sprintf("%5d", i), 3000)}}
	}
	r := run(0, "m", "", "")
	r.Data = lt.Must(ledger.ValueOf(object{"fun": "state.apply", "return": results}))
	f.add(r)
	got := f.changes(states.ChangeQuery{Page: projections.Page{Limit: 7}})
	if len(got) != 30 || slices.ContainsFunc(got, func(c states.Change) bool { return bytes.Count(c.Changes, fmt.Appendf(nil, "%5s", c.State)) != 3000 }) {
		t.Errorf("%d changes, or one without its own diff", len(got))
	}
}

func TestALargeChangeComesFromTheLog(t *testing.T) {
	t.Parallel()
	f, diff := setup(t), strings.Repeat("+line\n", 10_000)
	r := run(0, "m", "", "")
	r.Data = lt.Must(ledger.ValueOf(object{"fun": "state.apply", "return": object{"file_|-a_|-a_|-managed": object{"result": true, "changes": object{"diff": diff}}}}))
	f.add(r)
	var got struct {
		Diff string `json:"diff"`
	}
	if lt.Check(f.changes(states.ChangeQuery{})[0].Changes.Decode(&got)); got.Diff != diff {
		t.Errorf("the diff has %d bytes", len(got.Diff))
	}
}

// One ledger gets the runs in order. Another gets them shuffled, among some that are then erased.
func TestOrderAndRemovalsLeaveNoTrace(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		random, plain, shuffled := rand.New(rand.NewPCG(seed, 0)), setup(t), setup(t)
		var kept, all []ledger.Record
		var erased []string
		for n := range 150 {
			words := []string{"", "", "", "web", "test=True", "terse=True", fmt.Sprint("sls", random.IntN(80))}[random.IntN(7)]
			for _, id := range []string{"a", "b", "c", "rare"} {
				if random.IntN(4) > 0 && (id != "rare" || random.IntN(30) == 0) {
					words += " " + id + string("..ccF"[random.IntN(5)])
				}
			}
			r := run(n, "m", fmt.Sprint(n/20), words)
			all = append(all, r)
			if n < 5 || random.IntN(10) == 0 {
				erased = append(erased, r.JID)
			} else {
				kept = append(kept, r)
			}
		}
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		plain.add(kept...)
		shuffled.add(all...)
		lt.Must(shuffled.log.Remove(t.Context(), ledger.Removal{Kind: subjects.Erase, JIDs: erased, Reason: "test"}))
		answers := func(f fixture) (intents []string, _ []states.State) {
			for _, c := range slices.Concat(f.changes(states.ChangeQuery{}), f.changes(states.ChangeQuery{Corrective: true})) {
				intents = append(intents, fmt.Sprint(c.Run.JID, c.State, cmp.Or(c.Intent, "?")))
			}
			return intents, slices.Concat(f.list(states.Query{}), f.list(states.Query{Slow: true}))
		}
		wantChanges, wantStates := answers(plain)
		if changes, list := answers(shuffled); !slices.Equal(changes, wantChanges) || !reflect.DeepEqual(list, wantStates) {
			t.Errorf("seed %d:\n%v\n%v\n%+v\n%+v", seed, changes, wantChanges, list, wantStates)
		}
	}
}
