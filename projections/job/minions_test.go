package job_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/subjects"
)

func hour(n int) time.Time { return time.Date(2026, 1, 1, n, 0, 0, 0, time.UTC) }

func applied(minion string, at int, result string) string {
	return stamped("ret."+minion, hour(at), `,"fun":"state.apply","return":`+result)
}

func TestTheLastRunIsOneThatTriedStates(t *testing.T) {
	t.Parallel()
	f := setup(t)
	// Neither a refused run nor a clock that is ahead hides the real last run.
	f.send("ahead", stamped("ret.m", time.Now().Add(time.Hour), `,"return":`+run("a true")))
	f.send("real", `ret.m {"return":`+run("a false")+`}`)
	f.send("busy", `ret.m {"fun":"state.apply","return":["The function is running as PID 7"]}`)
	if last := f.health().LastRun; last.JID != "real" {
		t.Errorf("%+v", last)
	}
	if _, err := job.ActivityOf(t.Context(), f.store, "nobody"); !errors.Is(err, ledger.ErrNotFound) {
		t.Error(err)
	}
}

func TestStatusesGoByTheMinionsThatAreAskedFor(t *testing.T) {
	t.Parallel()
	f := setup(t)
	start := func(at int) string {
		return stamped("new", hour(at), `,"fun":"state.apply","minions":["web1","web2","db1","web*"]`)
	}
	f.send("1", start(1), applied("web1", 1, run("a false")), applied("web2", 1, run("a true")), applied("db1", 1, run("a true")))
	f.send("2", start(2), applied("web1", 2, run("a true changed")), applied("db1", 2, run("a false")), stamped("missing", hour(3), `,"minions":["web2","web*"]`))
	// The publish of the last comes after its returns, which moves the job in the index.
	f.send("3", applied("web1", 5, run("a true")), applied("web2", 5, run("a null")), applied("db1", 5, run("a true")), applied(subjects.Escape("web*"), 5, run("a true")), start(4))
	for filter, want := range map[string]string{
		"web1 failed": "[1]", "db1 failed": "[2]", "web2 failed": "[]", "w* failed": "[1]", "* failed": "[2 1]", "web* failed": "[]",
		"web1 ok": "[3 2]", "web? ok": "[3 2 1]", "db* ok,failed": "[3 2 1]", "web2 incomplete": "[2]", "web1 incomplete": "[]",
		"web1 running": "[]", "w* running": "[1]", "web2 running,incomplete": "[2]", "x* ok": "[]",
		"web1 changed": "[2]", "web2 changed,drifted": "[3]", " changed": "[2]", " drifted": "[3]", " failed": "[2]", "web[12] ": "[3 2 1]",
	} {
		minion, statuses, _ := strings.Cut(filter, " ")
		q := job.Query{Minion: minion, Fun: "state.*"}
		for status := range strings.FieldsFuncSeq(statuses, func(r rune) bool { return r == ',' }) {
			q.Statuses = append(q.Statuses, job.Status(status))
		}
		if got := fmt.Sprint(f.list(q)); got != want {
			t.Errorf("%q: %s, want %s", filter, got, want)
		}
	}
	parts, _, err := job.History(t.Context(), f.store, job.Query{Minion: "web1"})
	if err != nil || len(parts) != 3 || parts[2].Verdict != job.Failed {
		t.Errorf("%+v, %v", parts, err)
	}
	if parts, _, err := job.History(t.Context(), f.store, job.Query{Minion: "w*"}); err != nil || parts != nil {
		t.Errorf("the history of a glob: %+v, %v", parts, err)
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
