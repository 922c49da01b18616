package job_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/projections"
	"jobledger/projections/job"
)

// list returns the JIDs of all pages.
func (f fixture) list(q job.Query) (jids []string) {
	for q.Limit = 7; ; {
		page, next, err := job.List(f.Context(), f.store, q)
		lt.Check(err)
		for _, s := range page {
			jids = append(jids, s.JID)
		}
		q.Cursor = next
		if next == "" {
			return jids
		}
	}
}

// The indexes must agree with a plain scan, in whatever order events come.
func TestFiltersAgreeWithAScan(t *testing.T) {
	t.Parallel()
	f, random := setup(t), rand.New(rand.NewPCG(3, 14))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	day := func(n int) time.Time { return time.Date(2026, 1, 1+n, 0, 0, 0, 0, time.UTC) }
	type model struct {
		jid, fun, target, user, ticket string
		day                            int
	}
	var jobs []model
	var events [][2]string
	for i := range 150 {
		m := model{
			fmt.Sprintf("j%03d", i), pick("state.apply", "state.sls", "cmd.run", "saltutil.find_job", "runner.jobs.list_jobs"),
			pick("*", "web*", "web01", "db"), pick("alice", "bob"), pick("1", "2", "3"), random.IntN(10),
		}
		jobs = append(jobs, m)
		events = append(events, [2]string{m.jid, stamped("new", day(m.day), fmt.Sprintf(
			`,"fun":%q,"tgt":%q,"user":%q,"minions":[%q],"kwargs":{"metadata":{"ticket":{"id":%s}}}`, m.fun, m.target, m.user, pick("a", "b"), m.ticket))})
		for range 2 {
			events = append(events, [2]string{m.jid, pick(`ret.a {"fun":"other","user":"eve"}`, `ret.b {"retcode":1}`, `ret.b {}`, `missing {"minions":["a"]}`, `expect {"minions":["c"]}`)})
		}
	}
	random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	for _, e := range events {
		f.send(e[0], e[1])
	}
	slices.SortFunc(jobs, func(a, b model) int { return strings.Compare(fmt.Sprint(b.day, b.jid), fmt.Sprint(a.day, a.jid)) })
	folded := map[string]job.Job{}
	for _, m := range jobs {
		folded[m.jid] = lt.Must(job.Read(t.Context(), f.log, m.jid))
	}

	found := 0
	for range 400 {
		sometimes := func(options ...string) string { return pick("", "", pick(options...)) }
		q := job.Query{
			Fun: sometimes("state.*", "*.?ls", "cmd.run", "[cs]*", "other"), Target: sometimes("web*", "db", "*"),
			User: sometimes("alice", "eve"), Minion: sometimes("a", "b", "c"), Lookups: random.IntN(2) == 0,
			Metadata: strings.Fields(sometimes("ticket.id=1", "ticket", "ticket.id=2 ticket.id", "tick")),
		}
		for status := range strings.FieldsSeq(sometimes("running", "failed incomplete", "ok")) {
			q.Statuses = append(q.Statuses, job.Status(status))
		}
		if random.IntN(3) == 0 {
			q.Since, q.Until = day(2), day(7)
		}
		var want []string
		for _, m := range jobs {
			matches := func(pattern, s string) bool { return pattern == "" || lt.Must(path.Match(pattern, s)) }
			part, involved := folded[m.jid].Minions[q.Minion]
			status := folded[m.jid].Status
			if involved {
				status = job.Counts{part.Verdict: 1}.Status()
			}
			if matches(q.Fun, m.fun) && matches(q.Target, m.target) && matches(q.User, m.user) && (q.Minion == "" || involved) &&
				(q.Lookups || !strings.Contains(m.fun, "job")) &&
				(q.Statuses == nil || slices.Contains(q.Statuses, status)) &&
				(len(q.Metadata) == 0 || q.Metadata[0] == "ticket" || q.Metadata[0] == "ticket.id="+m.ticket) &&
				(q.Since.IsZero() || m.day >= 2 && m.day < 7) {
				want = append(want, m.jid)
			}
		}
		if got := f.list(q); !slices.Equal(got, want) {
			t.Fatalf("%+v\n got %v\nwant %v", q, got, want)
		}
		found += len(want)
	}
	if found < 5000 {
		t.Errorf("the queries found only %d jobs", found)
	}
}

// The index has the status of a whole job, and a narrowed token goes by that of its own minions.
func TestANarrowedTokenListsByItsOwnStatuses(t *testing.T) {
	t.Parallel()
	f := setup(t)
	statuses := []job.Status{job.StatusRunning, job.StatusFailed, job.StatusIncomplete, job.StatusOK}
	endings := map[job.Status][]string{
		job.StatusFailed: {`ret.M {"retcode":1}`}, job.StatusIncomplete: {`missing {"minions":["M"]}`}, job.StatusOK: {`ret.M {}`},
	}
	send := func(jid string, ours, theirs job.Status) {
		f.send(jid, `new {"fun":"cmd.run","minions":["ours","theirs"]}`)
		for minion, status := range map[string]job.Status{"ours": ours, "theirs": theirs} {
			for _, line := range endings[status] {
				f.send(jid, strings.Replace(line, "M", minion, 1))
			}
		}
	}
	for _, ours := range statuses {
		for _, theirs := range statuses {
			send(fmt.Sprint(ours, "-", theirs), ours, theirs)
		}
	}
	const calm = 100
	for i := range calm {
		send(fmt.Sprint("ok-", i), job.StatusOK, job.StatusOK)
		f.send(fmt.Sprint("elsewhere-", i), `new {"fun":"cmd.run","minions":["theirs"]}`)
	}
	for _, status := range statuses {
		want, tested := len(statuses), 0
		if status == job.StatusOK {
			want += calm
		}
		ctx := projections.Seeing(t.Context(), func(id string) bool {
			tested++
			return id == "ours"
		})
		found, _, err := job.List(ctx, f.store, job.Query{Statuses: []job.Status{status}})
		other := func(s job.Summary) bool { return s.Status != status || !strings.HasPrefix(s.JID, string(status)) }
		if len(lt.Must(found, err)) != want || slices.ContainsFunc(found, other) {
			t.Errorf("%s: %+v", status, found)
		} else if status != job.StatusOK && tested > calm {
			t.Errorf("%s has read the calm jobs or those of others too, with %d tests of ids", status, tested)
		}
	}
}
