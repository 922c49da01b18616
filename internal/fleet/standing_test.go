package fleet_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/fleet"
	"jobledger/internal/source/saltimport"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/states"
	"jobledger/projections/topology"
	"jobledger/subjects"
)

type fixture struct {
	*testing.T
	fleet.Standings
	log *ledger.Log
}

func hour(n int) time.Time { return time.Date(2026, 1, 1, n, 0, 0, 0, time.UTC) }

func setup(t *testing.T) fixture {
	t.Parallel()
	log, _ := lt.Log(t)
	store := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{job.View, states.View, topology.View}}))
	t.Cleanup(func() { lt.Check(store.Close()) })
	return fixture{t, fleet.Standings{Store: store, Now: hour(24), SilentAfter: 24 * time.Hour}, log}
}

func (f fixture) add(kind subjects.Kind, at int, minion, data string) {
	lt.Must(f.log.Append(f.Context(), ledger.Record{Kind: kind, JID: fmt.Sprint(at), Minion: minion, Occurred: hour(at), Data: lt.JSON(data)}))
}

// apply adds the return of "ARGS: STATES", where each state is "id=result" or "id=the comment of a failure".
// In place of states there may be an error that starts with "!".
func (f fixture) apply(minion string, at int, run string) {
	call, listed, _ := strings.Cut(run, ": ")
	var entries []string
	for i, state := range strings.Split(listed, ", ") {
		id, outcome, _ := strings.Cut(state, "=")
		result := outcome
		if outcome == "idle" {
			result, outcome = "true", "State was not run because none of the onchanges reqs changed"
		} else if !slices.Contains([]string{"true", "false", "null"}, outcome) {
			result = "false"
		}
		entries = append(entries, fmt.Sprintf(`"test_|-%s_|-%[1]s_|-x":{"result":%s,"comment":%q,"__sls__":%[1]q,"__run_num__":%[4]d}`, id, result, outcome, i))
	}
	value := "{" + strings.Join(entries, ",") + "}"
	if message, whole := strings.CutPrefix(listed, "!"); whole {
		value = fmt.Sprintf("[%q]", message)
	}
	args := lt.Must(json.Marshal(strings.Fields(call)))
	f.add(subjects.Return, at, minion, fmt.Sprintf(`{"fun":"state.apply","fun_args":%s,"return":%s}`, args, value))
}

func (f fixture) list(q job.MinionQuery, verdicts ...job.Verdict) (ids []string) {
	all, _, err := f.List(f.Context(), q, verdicts)
	return api.List(lt.Must(all, err), func(m api.Standing) string { return m.ID })
}

// describe returns "state:last passed-first failed" for each failure, and "state?" for each drift.
func (f fixture) describe(minion string) string {
	var all []string
	d := lt.Must(f.Diagnose(f.Context(), minion))
	for _, r := range d.Failing {
		passed := ""
		if r.LastPassed != nil {
			passed = r.LastPassed.JID
		}
		all = append(all, fmt.Sprintf("%s:%s-%s", r.State, passed, r.FirstFailed.JID))
	}
	for _, state := range d.Drifted {
		all = append(all, state.State+"?")
	}
	return strings.Join(all, " ")
}

func TestAnswersToPublicReports(t *testing.T) {
	t.Parallel()
	for line := range strings.Lines(string(lt.Must(os.ReadFile("testdata/answers.jsonl")))) {
		var c struct {
			Name   string
			Events json.RawMessage
			Expect struct {
				Verdicts  map[string]job.Verdict
				Failing   []string
				Causes    int
				CauseSays string `json:"cause_says"`
			}
		}
		lt.Check(json.Unmarshal([]byte(line), &c))
		t.Run(c.Name, func(t *testing.T) {
			f, want := setup(t), c.Expect
			for e, err := range saltimport.ReadBus(strings.NewReader(string(c.Events))) {
				r, _ := lt.Must(e, err).Record("")
				lt.Must(f.log.Append(t.Context(), r))
			}
			for jid, verdict := range want.Verdicts {
				if j := lt.Must(job.Read(t.Context(), f.log, jid)); len(j.Counts) != 1 || j.Counts[verdict] == 0 {
					t.Errorf("job %s has %v, want %s", jid, j.Counts, verdict)
				}
			}
			if got := f.list(job.MinionQuery{}, job.Failed); want.Failing != nil && !slices.Equal(got, want.Failing) {
				t.Errorf("failing are %q", got)
			}
			causes := lt.Must(f.Causes(t.Context(), job.MinionQuery{}))
			if want.Causes > 0 && len(causes) != want.Causes || !strings.Contains(fmt.Sprint(causes), want.CauseSays) {
				t.Errorf("the causes are %v", causes)
			}
		})
	}
}

func TestWhatEachRunDoesToAStanding(t *testing.T) {
	f := setup(t)
	for name, c := range map[string]struct {
		runs []string
		want string
	}{
		"left out":                      {[]string{": a=false, b=true", "b: b=true"}, "a:-0"},
		"forgotten by a highstate":      {[]string{": a=false", ": b=true"}, ""},
		"excluded from one":             {[]string{": a=false", "exclude=a: b=true"}, "a:-0"},
		"forgotten, and failing again":  {[]string{": a=true", ": a=false", ": b=true", ": a=false"}, "a:0-3"},
		"failing for another reason":    {[]string{": a=true", ": a=disk", ": a=port"}, "a:0-1"},
		"a test ends no failure":        {[]string{": a=false", "test=True: a=true"}, "a:-0"},
		"a test starts none":            {[]string{": a=true", "test=True: a=false"}, "a?"},
		"nor does one that won't parse": {[]string{": a=true", "test=True: !Rendering SLS 'a' failed"}, ""},
		"a test ends drift":             {[]string{"test=True: a=null, b=null", "a test=True: a=true"}, "b?"},
		"a real run ends drift":         {[]string{"test=True: a=null, b=null", "b: b=false"}, "b:-1 a?"},
		"a mock":                        {[]string{": a=false", "mock=True: a=true"}, "a:-0"},
		"a render error adds one":       {[]string{": a=false", ": !Rendering x", ": !Rendering x"}, "a:-0 :0-1"},
		"a new error has its own date":  {[]string{": a=true", ": !Rendering x", ": !Rendering y", ": !Rendering y"}, ":0-2"},
		"its own call ends it":          {[]string{"a: !Rendering a", "b: !Rendering b", "a: a=true"}, ":-1"},
		"a highstate ends it":           {[]string{"a: !Rendering a", ": b=true"}, ""},
		"a mistyped name":               {[]string{": a=false", "x: !No matching sls found for 'x' in env 'base'"}, "a:-0"},
		"a mistyped environment":        {[]string{"x saltenv=y: !No matching salt environment for environment 'y' found\nNo matching sls found for 'x'"}, ""},
		"no occasion to run":            {[]string{": a=true, b=false", ": a=true, b=idle"}, "b:-0"},
		"which ends drift":              {[]string{"test=True: a=null, b=null", ": a=true, b=idle"}, ""},
		"and another's fault":           {[]string{": a=false, b=One or more requisite failed: a", ": a=true, b=idle"}, ""},
		"cut short by failhard":         {[]string{": a=true, b=false", ": a=false", "a: a=true"}, "b:-0"},
		"forgotten before that":         {[]string{": a=false, b=false", ": b=false"}, "b:-0"},
		"another environment":           {[]string{": a=false", "saltenv=dev: b=true", "a saltenv=dev terse=True: c=false"}, "a:-0 c:-2"},
		"its own environment":           {[]string{"saltenv=dev: a=false", "saltenv=dev: b=true"}, ""},
		"a file of the same name":       {[]string{"a: !Rendering", "a saltenv=dev: a=true"}, ":-0"},
		"rendered beside another":       {[]string{"a: !Rendering", "a,b: a=true, b=true"}, ""},
		"a top file that names none":    {[]string{": !No matching sls found for 'x' in env 'base'"}, ":-0"},
	} {
		// Imports may come in any order.
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(c.runs)) {
			f.apply(name, i, c.runs[i])
		}
		if got := f.describe(name); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestOrderAndRemovalsMakeNoDifference(t *testing.T) {
	f, random := setup(t), rand.New(rand.NewPCG(3, 4))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	runs := make([]string, 120)
	for i := range runs {
		a, b := "a="+pick("true", "false", "disk"), "b="+pick("true", "false", "idle")
		runs[i] = pick(": "+a+", "+b, "a: "+a, "a: "+a, "b: "+b, "b: "+b, "test=True: a=null, "+b, "b test=True: "+b, "a: !Rendering", ": !Rendering")
		f.apply("in order", i, runs[i])
	}
	for _, i := range random.Perm(len(runs)) {
		f.apply("shuffled", i, runs[i])
	}
	f.removeAtRandom(random, len(runs))
}

// removeAtRandom expires the first n jobs, and holds the two minions and a fresh fold against each other.
func (f fixture) removeAtRandom(random *rand.Rand, n int) {
	for jids := range slices.Chunk(api.List(random.Perm(n), func(i int) string { return fmt.Sprint(i) }), 12) {
		if a, b := f.describe("in order"), f.describe("shuffled"); a != b {
			f.Errorf("in order %q, shuffled %q", a, b)
		}
		lt.Must(f.log.Remove(f.Context(), ledger.Removal{Kind: subjects.Expire, JIDs: jids, Reason: "old"}))
		lt.Must(f.Store.Compare(f.Context(), func(view, key string) bool {
			f.Errorf("after removing %q, the row %q of %s differs from a fresh fold", jids, key, view)
			return false
		}))
	}
}

// https://github.com/erwindon/SaltGUI/issues/180
func TestHowMinionsStand(t *testing.T) {
	f := setup(t)
	f.SilentAfter = 20 * time.Hour
	for minion, run := range map[string]string{"fails": ": a=false", "drifts": "test=True: a=null", "quiet": ": a=true", "gone": ": a=true"} {
		f.apply(minion, 1, run)
	}
	f.apply("fine", 5, ": a=true")
	f.apply("fine", 6, "test=True: !Rendering")
	f.add(subjects.Return, 7, "pinged", `{"fun":"test.ping"}`)
	f.add(subjects.Publish, 8, "", `{"fun":"test.ping","tgt":"gone,fails,ghost,typo","tgt_type":"list","minions":["gone","fails","ghost"]}`)
	f.add(subjects.Missing, 8, "", `{"minions":["gone","fails","ghost"],"reason":"no answer"}`)
	f.add(subjects.Return, 9, "master", `{"return":{"fun":"runner.state.orch","return":{"a_|-b_|-c_|-d":{"result":false}}}}`)

	all, _, err := f.List(t.Context(), job.MinionQuery{}, nil)
	got := api.List(lt.Must(all, err), func(m api.Standing) string { return fmt.Sprintf("%s %s/%s %s", m.ID, m.Verdict, m.Remark(), m.Reason) })
	want := []string{
		"drifts drifted/silent 1 state would change: a", "fails failed/missing 1 state failing: a", "fine ok/ no state is failing",
		"ghost missing/ no answer", "gone missing/ no answer", "pinged / no state run yet", "quiet silent/ no answer in 20h",
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
	machines := api.List(lt.Must(f.Overview(t.Context())).Machines, func(m api.Machine) string { return m.ID + ":" + string(m.Verdict) })
	if got := fmt.Sprint(machines); got != "[drifts:drifted fails:failed fine:ok ghost:missing gone:missing pinged:ok quiet:missing]" {
		t.Errorf("the machines are %s", got)
	}
	if got := fmt.Sprint(f.list(job.MinionQuery{}, job.Missing, job.Drifted), f.list(job.MinionQuery{ID: "f*", SilentSince: hour(3)})); got != "[drifts fails ghost gone] [fails]" {
		t.Error(got)
	}
	if n := lt.Must(f.Totals(t.Context())); fmt.Sprint(n.Minions, n.Failing, n.Drifted, n.Missing, n.Silent) != "7 1 1 3 4" { // ghost was first asked too lately to be silent
		t.Errorf("%+v", n)
	}
}

func TestRetirement(t *testing.T) {
	f := setup(t)
	state := func() string {
		return fmt.Sprint(f.list(job.MinionQuery{}), f.list(job.MinionQuery{Retired: true}), lt.Must(f.Totals(t.Context())).Failing,
			len(lt.Must(f.Causes(t.Context(), job.MinionQuery{}))), len(lt.Must(f.Overview(t.Context())).Machines), " ", f.describe("m"))
	}
	f.apply("m", 5, ": a=false")
	lt.Must(f.log.Retire(t.Context(), ledger.Retirement{Minions: []string{"m"}}))
	f.apply("m", 4, ": a=true")
	f.add(subjects.Publish, 6, "", `{"fun":"test.ping","minions":["m"]}`)
	if got := state(); got != "[] [m] 0 0 0 a:4-5" {
		t.Errorf("after older history and a new job: %s", got)
	}
	f.add(subjects.Return, 6, "m", `{"fun":"test.ping"}`)
	if got := state(); got != "[m] [] 1 1 1 a:4-5" {
		t.Errorf("after a later return: %s", got)
	}
}

func TestACauseDatesFromItsLongestFailure(t *testing.T) {
	f := setup(t)
	const blocked = ", y=One or more requisite failed: x"
	for minion, history := range map[string][]string{
		"m1": {"x=true", "x=true", "x=true", "x=true", "x=no room on m1", "x=no room on m1" + blocked},
		"m2": {"x=no room on m2", "x=no room on m2", "x=no room on m2", "x=no room on m2", "x=true", "x=no room on m2"},
		"m3": {"x=true", "x=another reason", "x=no room on m3", "other=true", "x=no room on m3", "x=no room on m3"},
		"m4": {"x=true", "x=true", "x=true", "x=no room on m4", "x=no room on m4", "x=no room on m4"},
		"m5": {"z=false", "x=true", "x=true", "x=true", "x=true", "!Rendering"},
	} {
		for i, run := range history {
			f.apply(minion, i, "some: "+run)
		}
	}
	got := api.List(lt.Must(f.Causes(t.Context(), job.MinionQuery{})), func(c states.Cause) string {
		return fmt.Sprint(c.State, ": ", c.Message, c.Minions, c.Since.Hour())
	})
	if want := []string{"x: no room on <minion>[m1 m2 m3 m4] 2", "z: false[m5] 0", ": render error: Rendering[m5] 5"}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestAMinionThatOthersNameSharesTheirCause(t *testing.T) {
	f := setup(t)
	f.apply("db01", 1, ": a=cannot reach db01")
	f.apply("web01", 2, ": a=cannot reach db01")
	if got := lt.Must(f.Causes(t.Context(), job.MinionQuery{})); len(got) != 1 || fmt.Sprint(got[0].Message, got[0].Minions, got[0].Since.Hour()) != "cannot reach db01[db01 web01] 1" {
		t.Error(got)
	}
}

// Each minion that a job awaits leads to the job's counts, which a narrowed token has to add up anew.
func TestANarrowedTokenCountsAJobOnce(t *testing.T) {
	const size = 300
	f := setup(t)
	ids := make([]string, size)
	for i := range ids {
		ids[i] = fmt.Sprint("m", i)
	}
	asked := fmt.Sprintf(`{"fun":"state.apply","minions":%s}`, lt.Must(json.Marshal(ids)))
	f.add(subjects.Publish, 1, "", asked)
	f.add(subjects.Missing, 1, "", asked)
	var tested atomic.Int64
	ctx := projections.Seeing(t.Context(), func(string) bool { return tested.Add(1) > 0 })
	all, _, err := f.List(ctx, job.MinionQuery{Runs: 2}, []job.Verdict{job.Missing})
	if len(lt.Must(all, err)) != size || len(all[0].Runs) != 1 || len(lt.Must(f.Overview(ctx)).Machines) != size || tested.Load() > 30*size {
		t.Errorf("%d minions are missing, after %d tests of their ids", len(all), tested.Load())
	}
}
