package job_test

import (
	"fmt"
	"slices"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/projections/job"
	"jobledger/projections/states"
)

func TestTheWholeReturnStandsInAnyOrder(t *testing.T) {
	t.Parallel()
	state := func(comment string) string {
		return `{"fun":"state.apply","return":{"cmd_|-x_|-x_|-run":{"result":false,"changes":{},"comment":"` + comment + `"}}}`
	}
	whole, trimmed, bare := "ret.a "+state("the cause"), "trim.a "+state("VALUE_TRIMMED"), `ret.a {"fun":"state.apply","return":"VALUE_TRIMMED"}`
	for _, c := range []struct {
		events []string
		want   string
	}{
		{[]string{bare}, "ok trimmed=true "},
		{[]string{bare, trimmed}, "failed trimmed=true VALUE_TRIMMED"},
		{[]string{trimmed, bare}, "failed trimmed=true VALUE_TRIMMED"},
		{[]string{whole, trimmed, bare}, "failed trimmed=false the cause"},
		{[]string{bare, trimmed, whole, trimmed}, "failed trimmed=false the cause"},
	} {
		f := setup(t)
		f.send("J", c.events...)
		f.describe("J")
		m, cause := lt.Must(job.Read(t.Context(), f.log, "J")).Minions["a"], ""
		for _, state := range lt.Must(states.Diagnose(t.Context(), f.store, "a")).Failing {
			cause += state.Message
		}
		if got := fmt.Sprintf("%s trimmed=%t %s", m.Verdict, m.Trimmed, cause); got != c.want || m.Conflicts != nil {
			t.Errorf("%q\n got %s with %d conflicts\nwant %s", c.events, got, len(m.Conflicts), c.want)
		}
	}
}

func TestAMaskedResultIsJudgedByItsRetcode(t *testing.T) {
	t.Parallel()
	for retcode, want := range []job.Verdict{job.OK, job.Failed} {
		if got := judge(fmt.Sprintf(`{"fun":"state.apply","return":"[redacted]","retcode":%d}`, retcode)); got.Verdict != want {
			t.Errorf("retcode %d: %+v", retcode, got)
		}
	}
}

func TestTheLoadReplacesItsAnnouncement(t *testing.T) {
	t.Parallel()
	f := setup(t)
	events := []string{
		`new {"fun":"f","tgt":"VALUE_TRIMMED","user":"alice","_stamp":"2026-01-01T00:00:00"}`,
		`new {"cmd":"publish","fun":"f","tgt":["a"],"user":"alice","kwargs":{"metadata":{"ticket":1}}}`,
	}
	for _, jid := range []string{"early", "late"} {
		f.send(jid, events...)
		f.describe(jid)
		if j := lt.Must(job.Read(t.Context(), f.log, jid)); fmt.Sprint(j.Target, j.Metadata, j.Conflict) != `["a"] {"ticket":1} false` {
			t.Errorf("%s: %+v", jid, j.Summary)
		}
		slices.Reverse(events)
	}
}
