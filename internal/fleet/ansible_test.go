package fleet_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/states"
	"jobledger/subjects"
)

// run adds one of Salt's runs as apply does, or with "PLAYBOOK.yml [partial|check]: TASKS" one of Ansible's.
// Each task is "id=true", "id=false", "id=null", "id=changed" or "id=skipped".
func (f fixture) run(host string, at int, run string) {
	call, listed, _ := strings.Cut(run, ": ")
	playbook, option, _ := strings.Cut(call, " ")
	if !strings.HasSuffix(playbook, ".yml") {
		f.apply(host, at, run)
		return
	}
	var entries []string
	for i, task := range strings.Split(listed, ", ") {
		id, result, _ := strings.Cut(task, "=")
		status, changes := "", "{}"
		switch result {
		case "skipped":
			status, result = result, "true"
		case "changed":
			changes, result = `{"changed":true}`, "true"
		}
		// The key is that of Salt's state, so that only the playbook tells them apart.
		entries = append(entries, fmt.Sprintf(`"test_|-%s_|-%[1]s_|-x":{"result":%s,"changes":%s,"__sls__":%[1]q,"__run_num__":%[4]d,"__task__":{"status":%[5]q}}`,
			id, result, changes, i, status))
	}
	f.add(subjects.Return, at, host, fmt.Sprintf(`{"fun":"ansible-playbook","fun_args":[{"__kwarg__":true,"check":%t}],"ledger_revision":{"states":{"commit":"c"}},
		"ledger_ansible":{"playbook":%q,"partial":%t},"return":{%s}}`, option == "check", playbook, option == "partial", strings.Join(entries, ",")))
}

func TestARunEndsOnlyTheFailuresOfItsOwnPlaybook(t *testing.T) {
	f, at := setup(t), 0
	for runs, want := range map[string]string{
		"x.yml: a=false | : a=true":                                  "a:-1",
		": a=false | x.yml: a=true":                                  "a:-1",
		": !Rendering | x.yml: a=true":                               ":-1",
		"x.yml: a=false | y.yml: a=true":                             "a:-1",
		"x.yml: a=true | : a=false | y.yml: a=true | x.yml: a=false": "a:-2 a:1-4",
		"x.yml: a=false | x.yml partial: b=true":                     "a:-1",
		"x.yml: a=false | x.yml partial: a=skipped":                  "a:-1",
		"x.yml: a=false | x.yml check: a=true":                       "a:-1",
		"x.yml: a=true, b=false | x.yml: a=false, always=true":       "b:-1 a:1-2",
		"x.yml check: a=null | : a=true":                             "a?",
		"x.yml: a=false | x.yml partial: a=true":                     "",
		"x.yml: a=false | x.yml: a=skipped":                          "",
		"x.yml: a=false | x.yml: b=true":                             "",
	} {
		at++
		host := fmt.Sprint("host", at)
		for i, run := range strings.Split(runs, " | ") {
			f.run(host, i+1, run)
		}
		if got := f.describe(host); got != want {
			t.Errorf("%s: got %q, want %q", runs, got, want)
		}
	}
}

func TestPlaybooksInAnyOrderAndTheirRemoval(t *testing.T) {
	f, random := setup(t), rand.New(rand.NewPCG(5, 6))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	runs := make([]string, 90)
	for i := range runs {
		tasks := "a=" + pick("true", "false", "changed", "skipped") + ", b=" + pick("true", "false", "changed")
		runs[i] = pick("x.yml: "+tasks, "y.yml: "+tasks, "x.yml partial: "+tasks, "y.yml check: a=null", ": a="+pick("true", "false"), "b: b=false")
		f.run("in order", i, runs[i])
	}
	then, before := lt.Must(f.log.Head(t.Context())), f.describe("in order")
	for _, i := range random.Perm(len(runs)) {
		f.run("shuffled", i, runs[i])
	}
	f.run("in order", 100, "x.yml: a=false")
	past := f
	past.Store = lt.Must(f.Store.At(then))
	if got := past.describe("in order"); got != before {
		t.Errorf("it was %q, and the past has %q", before, got)
	}
	f.run("shuffled", 100, "x.yml: a=false")
	f.removeAtRandom(random, len(runs))
}

func TestAHighstateForgetsNoTask(t *testing.T) {
	f := setup(t)
	f.run("web", 1, "x.yml: task=changed")
	for at := 2; at < 110; at++ { // more than an intent looks back
		f.run("web", at, ": state=true")
	}
	f.run("web", 110, "x.yml: task=changed")
	f.run("web", 111, ": state=true")
	all, _, err := states.List(t.Context(), f.Store, states.Query{Minions: func(string) bool { return true }})
	if got := fmt.Sprint(api.List(lt.Must(all, err), func(s states.State) string { return s.State })); got != "[state task]" {
		t.Errorf("the states are %s", got)
	}
	if changes, _, err := states.Changes(t.Context(), f.log, f.Store, states.ChangeQuery{}); lt.Must(changes, err)[0].Intent != states.Corrective {
		t.Errorf("the change is %q", changes[0].Intent)
	}
}

func TestOnlyTheSameToolEndsAMinionsAbsence(t *testing.T) {
	f := setup(t)
	f.Now, f.SilentAfter = hour(30), 10*time.Hour
	miss := func(at int, fields, ids string) {
		f.add(subjects.Publish, at, "", fmt.Sprintf(`{%s,"minions":[%s]}`, fields, ids))
		f.add(subjects.Missing, at, "", fmt.Sprintf(`{%s,"minions":[%s],"reason":"no answer"}`, fields, ids))
	}
	const salt, ansible = `"fun":"test.ping"`, `"fun":"ansible","ledger_ansible":{}`
	for _, host := range []string{"idle", "just gone", "long gone"} {
		f.run(host, 1, "x.yml: a=true")
	}
	miss(2, salt, `"dead minion","both back"`)
	miss(3, ansible, `"no ssh","both back","long gone"`)
	for _, host := range []string{"dead minion", "both back"} {
		f.run(host, 25, "x.yml: a=true")
	}
	for _, minion := range []string{"no ssh", "both back"} {
		f.run(minion, 26, ": a=true")
	}
	miss(27, ansible, `"just gone","long gone"`)
	miss(28, ansible+`,"excused":true`, `"idle"`)

	all, _, err := f.List(t.Context(), job.MinionQuery{}, nil)
	got := api.List(lt.Must(all, err), func(m api.Standing) string { return fmt.Sprint(m.ID, ":", m.Verdict, ":", m.Silent) })
	want := []string{"both back:ok:false", "dead minion:missing:false", "idle:ok:false", "just gone:missing:false", "long gone:missing:true", "no ssh:missing:false"}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
	machines := api.List(lt.Must(f.Overview(t.Context())).Machines, func(m api.Machine) string { return string(m.Verdict) })
	if got := fmt.Sprint(machines); got != "[ok missing ok missing missing missing]" {
		t.Errorf("the machines are %s", got)
	}
	if ids, _, err := job.MinionIDs(t.Context(), f.Store, projections.Page{}); fmt.Sprint(lt.Must(ids, err)) != "[both back dead minion no ssh]" {
		t.Errorf("Salt's minions are %q", ids)
	}
	for source, want := range map[job.Source]string{"salt": "[26 2]", "ansible": "[28 27 25 3 1]"} {
		jobs, _, err := job.List(t.Context(), f.Store, job.Query{Source: source})
		if got := fmt.Sprint(api.List(lt.Must(jobs, err), func(j job.Summary) string { return j.JID })); got != want {
			t.Errorf("the jobs of %s are %s", source, got)
		}
	}
}
