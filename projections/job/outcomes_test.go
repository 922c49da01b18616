package job_test

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections/job"
)

func TestARollGroupsEqualOutcomes(t *testing.T) {
	t.Parallel()
	f := setup(t)
	state := func(minion, result string, millis int) string {
		return fmt.Sprintf(`ret.%s {"return":{"f_|-s_|-/%[1]s_|-x":{"result":%s,"comment":"on %[1]s","duration":%[3]d}}}`, minion, result, millis)
	}
	f.send("J", `new {"fun":"f","arg":[1],"tgt":"m1,typo","tgt_type":"list","minions":["m1","m2","m3","m4","m5","m6","m7","m8","m9"]}`,
		state("m1", "true", 1), state("m2", "false", 2), state("m3", "false", 9), state("m4", "true", 4),
		`ret.m5 {"return":1}`, `ret.m6 {"return":1}`, `ret.m7 {"return":2}`, `ret.m8 {"return":1}`, `ret.m8 {"return":3}`, `ret.other {"return":1}`)
	r := lt.Must(job.OutcomesOf(t.Context(), f.log, f.store, job.OutcomesQuery{JID: "J"}))
	var got string
	for _, g := range r.Groups {
		got += fmt.Sprint(g.Outcome.Verdict, g.Minions, len(g.Returns), " ")
	}
	if want := "failed[m2 m3] 1 missing[typo] 0 pending[m9] 0 ok[m1 m4] 1 ok[m5 m6] 1 ok[m7] 1 ok[m8] 2 ok[other] 1 "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := fmt.Sprint(r.Slowest.Minions, r.Job.Args, r.Job.Unknown, r.Groups[4].Returns); got != "[m3] [1] [typo] [{6 9}]" {
		t.Error(got)
	}
	if one := lt.Must(job.OutcomesOf(t.Context(), f.log, f.store, job.OutcomesQuery{JID: "J", Minion: "m6"})); len(one.Groups) != 1 || one.Groups[0].Returns[0].Seq != 7 {
		t.Errorf("%+v", one.Groups)
	}
	if some := lt.Must(job.OutcomesOf(t.Context(), f.log, f.store, job.OutcomesQuery{JID: "J", Like: "*3"})).Groups; len(some) != 1 || some[0].Key != r.Groups[0].Key || some[0].Returns[0].Seq != 4 {
		t.Errorf("%+v", some)
	}
	if folded := lt.Must(job.OutcomesAt(t.Context(), f.log, f.store, job.OutcomesQuery{JID: "J"}, 11)); !reflect.DeepEqual(folded.Groups, r.Groups) {
		t.Errorf("the log gives %+v, and the view %+v", folded.Groups, r.Groups)
	}
	if then := lt.Must(job.OutcomesAt(t.Context(), f.log, f.store, job.OutcomesQuery{JID: "J", Minion: "m3"}, 3)).Groups; len(then) != 1 || then[0].Outcome.Verdict != job.Pending {
		t.Errorf("%+v", then)
	}
	for _, q := range []job.OutcomesQuery{{JID: "J", Minion: "m"}, {JID: "K"}} {
		_, err := job.OutcomesOf(t.Context(), f.log, f.store, q)
		if _, errAt := job.OutcomesAt(t.Context(), f.log, f.store, q, 11); !errors.Is(err, ledger.ErrNotFound) || !errors.Is(errAt, ledger.ErrNotFound) {
			t.Error(q, err, errAt)
		}
	}
}

func TestATrendCountsEachJobAtItsStart(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.send("moved", stamped("ret.a", hour(2), `,"retcode":1`), stamped("new", hour(1), `,"fun":"f","minions":["a","b"]`))
	f.send("last", stamped("ret.a", hour(4).Add(-time.Second), `,"fun":"f"`))
	f.send("beyond", stamped("ret.a", hour(4), `,"fun":"f"`))
	f.send("probe", stamped("ret.a", hour(2), `,"fun":"saltutil.find_job"`))
	var got string
	for _, p := range lt.Must(job.Trend(t.Context(), f.store, hour(1), hour(3), time.Hour)) {
		got += fmt.Sprint(p.Start.Hour(), p.Jobs, p.Verdicts, "; ")
	}
	if want := "1 map[running:1] map[failed:1 pending:1]; 2 map[] map[]; 3 map[ok:1] map[ok:1]; "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
