package job_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections/job"
)

func hour(n int) time.Time { return time.Date(2026, 1, 1, n, 0, 0, 0, time.UTC) }

func applied(minion string, at int, result string) string {
	return stamped("ret."+minion, hour(at), `,"fun":"state.apply","return":`+result)
}

func TestEachFailingStateIsTracedBack(t *testing.T) {
	t.Parallel()
	history := []string{
		run("flaky false", "old true", "never false"),
		run("flaky true", "old true changed"),
		run("flaky true", "old false"),
		`["Rendering SLS failed"]`,
		run("other true"),
		run("flaky null", "old null"),
		run("flaky false", "old false"),
		run("flaky false", "old false", "never false", "new false", "other true"),
	}
	f := setup(t)
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(history)) {
		f.send(fmt.Sprint(i), applied("m", i, history[i]))
	}
	f.send("ping", stamped("ret.m", hour(20), `,"fun":"test.ping"`))

	health, failing, err := job.Diagnose(t.Context(), f.store, "m")
	if err != nil || health.Seen != hour(20) || health.LastRun.JID != "7" || health.LastRun.Time != hour(7) {
		t.Fatalf("%+v, %v", health, err)
	}
	var got string
	for _, r := range failing {
		got += fmt.Sprintf("%s:%s-%s ", r.State, r.LastPassed.JID, r.FirstFailed.JID)
	}
	if want := "flaky:2-6 old:1-2 never:-0 new:-7 "; got != want || failing[0].LastPassed.Time != hour(2) {
		t.Errorf("got %s, want %s", got, want)
	}

	f.send("8", applied("m", 8, `["No matching sls"]`))
	f.send("9", applied("m", 9, `["No matching sls"]`))
	_, failing, _ = job.Diagnose(t.Context(), f.store, "m")
	if len(failing) != 1 || failing[0].LastPassed.JID != "5" || failing[0].FirstFailed.JID != "8" {
		t.Errorf("%+v", failing)
	}

	// Neither a refused run nor a clock that is ahead hides the real last run.
	f.send("ahead", stamped("ret.m", time.Now().Add(time.Hour), `,"return":`+run("a true")))
	f.send("real", `ret.m {"return":`+run("a false")+`}`)
	f.send("busy", `ret.m {"fun":"state.apply","return":["The function is running as PID 7"]}`)
	health, _, _ = job.Diagnose(t.Context(), f.store, "m")
	if health.LastRun.JID != "real" {
		t.Errorf("%+v", health.LastRun)
	}
	if _, _, err := job.Diagnose(t.Context(), f.store, "nobody"); !errors.Is(err, ledger.ErrNotFound) {
		t.Error(err)
	}
}

// https://github.com/erwindon/SaltGUI/issues/180
func TestWhoseLastRunFailed(t *testing.T) {
	t.Parallel()
	f := setup(t)
	disk := func(minion string) string {
		return `{"f_|-log_|-/var/` + minion + `_|-x":{"result":false,"comment":"no room on ` + minion + `"},` +
			`"f_|-app_|-app_|-x":{"result":false,"comment":"One or more requisite failed: log"}}`
	}
	f.send("1", applied("mended", 1, run("a false")))
	f.send("2", stamped("new", hour(2), `,"fun":"state.apply","tgt":"*","user":"alice","minions":["m1","m2","m3","mended","drifts","ghost"]`),
		applied("m1", 2, disk("m1")), applied("m2", 2, disk("m2")), applied("m3", 5, run("a false")),
		applied("mended", 2, run("a true changed")), applied("drifts", 2, run("a null")))
	f.send("3", `ret.master {"return":{"fun":"runner.state.orch","return":`+run("a false")+`}}`)

	for want, q := range map[string]job.MinionQuery{
		"[drifts ghost m1 m2 m3 mended]": {},
		"[m1 m2 m3]":                     {Verdicts: []job.Verdict{job.Failed}},
		"[m1 m2 m3 mended]":              {ID: "m*"},
		"[drifts]":                       {Verdicts: []job.Verdict{job.Drifted}},
		"[drifts ghost m1 m2 mended]":    {SilentSince: hour(3)},
		"[m1 m2]":                        {SilentSince: hour(3), Verdicts: []job.Verdict{job.Failed}},
	} {
		found, _, err := job.Minions(t.Context(), f.store, q)
		var ids []string
		for _, h := range found {
			ids = append(ids, h.ID)
		}
		if fmt.Sprint(ids) != want || err != nil {
			t.Errorf("got %v (%v), want %s", ids, err, want)
		}
	}
	causes := fmt.Sprint(lt.Must(job.Causes(t.Context(), f.store, job.MinionQuery{})))
	if want := "[{log f.x no room on <minion> [m1 m2] 2026-01-01 02:00:00 +0000 UTC} {a test.x a said so [m3] 2026-01-01 05:00:00 +0000 UTC}]"; causes != want {
		t.Errorf("causes: %s", causes)
	}
	parts, _, err := job.History(t.Context(), f.store, job.Query{Minion: "m1", User: "alice"})
	if err != nil || len(parts) != 1 || parts[0].Verdict != job.Failed || parts[0].Job.Target.String() != `"*"` {
		t.Errorf("%+v, %v", parts, err)
	}
}

func TestACauseDatesFromItsLongestFailure(t *testing.T) {
	t.Parallel()
	f := setup(t)
	for minion, history := range map[string][]string{
		"a": {"x true", "x true", "x true", "x true", "x false", "x false"},
		"b": {"x false", "x false", "x false", "x false", "x true", "x false"},
		"c": {"x true", "x true", "x false", "other true", "x false", "x false"},
		"d": {"x true", "x true", "x true", "x false", "x false", "x false"},
	} {
		for i, state := range history {
			f.send(fmt.Sprint(i), applied(minion, i, run(state)))
		}
	}
	if causes := lt.Must(job.Causes(t.Context(), f.store, job.MinionQuery{})); len(causes) != 1 || causes[0].Since != hour(2) {
		t.Errorf("%+v", causes)
	}
	found, _, err := job.Minions(t.Context(), f.store, job.MinionQuery{ID: "b", Runs: 2})
	if runs := found[0].Runs; err != nil || len(runs) != 2 || runs[0].Verdict != job.Failed || runs[1].JID != "4" {
		t.Errorf("%+v, %v", found, err)
	}
}

// https://github.com/saltstack/salt/issues/33528
func TestAnOrchestrationIsATree(t *testing.T) {
	t.Parallel()
	f := setup(t)
	orchestration := func(children ...string) string {
		steps := `"salt_|-unanswered_|-x_|-state":{"result":false}`
		for _, child := range children {
			steps += fmt.Sprintf(`,"salt_|-run-%s_|-x_|-state":{"result":true,"__jid__":%[1]q}`, child)
		}
		return `ret.master {"return":{"fun":"runner.state.orch","return":{"outputter":"highstate","retcode":0,"data":{"master":{` + steps + `}}}}}`
	}
	f.send("top", orchestration("inner", "unknown"))
	f.send("inner", orchestration("leaf", "top"))
	f.send("leaf", ping)

	var draw func([]job.Child) string
	draw = func(children []job.Child) (text string) {
		for _, c := range children {
			text += fmt.Sprintf("%s=%s:%s(%s)", c.Step, c.Summary.JID, c.Summary.Status, draw(c.Children))
		}
		return text
	}
	top, leaf := lt.Must(job.Read(t.Context(), f.log, "top")), lt.Must(job.Read(t.Context(), f.log, "leaf"))
	lt.Check(errors.Join(job.Annotate(t.Context(), f.store, &top), job.Annotate(t.Context(), f.store, &leaf)))
	if want := "run-inner=inner:failed(run-leaf=leaf:running()run-top=top:failed())run-unknown=unknown:()"; draw(top.Children) != want || leaf.Parent != "inner" {
		t.Errorf("got %s, and the leaf's parent is %q", draw(top.Children), leaf.Parent)
	}
}
