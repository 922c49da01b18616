package job_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/states"
)

type fixture struct {
	*testing.T
	log   *ledger.Log
	js    jetstream.JetStream
	store *projections.Store
}

func setup(t *testing.T) fixture {
	log, js := lt.Log(t)
	store := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{job.View, states.View}}))
	t.Cleanup(func() { lt.Check(store.Close()) })
	return fixture{t, log, js, store}
}

// send publishes "subject json" lines past the log's guards, as any NATS client can.
func (f fixture) send(jid string, lines ...string) {
	for _, line := range lines {
		subject, data, _ := strings.Cut(line, " ")
		lt.Must(f.js.Publish(f.Context(), "job."+jid+"."+subject, []byte(data)))
	}
}

// describe returns a job in brief, and checks that the view agrees with the log.
func (f fixture) describe(jid string) string {
	j := lt.Must(job.Read(f.Context(), f.log, jid))
	all, _, err := job.List(f.Context(), f.store, job.Query{Lookups: true})
	lt.Check(err)
	listed := slices.DeleteFunc(all, func(s job.Summary) bool { return s.JID != jid })
	if !reflect.DeepEqual(listed, []job.Summary{j.Summary}) {
		f.Errorf("the view has %+v, the log %+v", listed, j.Summary)
	}
	events := map[string]*ledger.Event{}
	returns := lt.Must(job.VisitReturns(f.Context(), f.log, jid, func(e ledger.Event) error {
		events[e.Minion] = &e
		return nil
	}))
	for id, m := range j.Minions {
		if !reflect.DeepEqual(events[id], m.Event) || slices.Contains(returns.Trimmed, id) != m.Trimmed {
			f.Errorf("the return of %s is %+v, and read without verdicts %+v", id, m.Event, events[id])
		}
	}
	flag := func(on bool, name string) string { return map[bool]string{true: "!" + name}[on] }
	text := fmt.Sprintf("%s %s %s%s", j.Fun, j.Target, j.Status, flag(j.Conflict, "conflict"))
	for _, id := range slices.Sorted(maps.Keys(j.Minions)) {
		m := j.Minions[id]
		text += fmt.Sprintf(" %s=%s%s%s", id, m.Verdict, flag(m.Unexpected, "unexpected"), flag(len(m.Conflicts) > 0, fmt.Sprint(len(m.Conflicts))))
		text += flag(m.Late, "late")
	}
	return text
}

const ping = `new {"fun":"ping","tgt":"*","minions":["a","b"]}`

const batch = `new {"tgt":["a"],"tgt_type":"list","minions":["a"],"kwargs":{"ledger_batch":{"tgt":"*","tgt_type":"glob","minions":["a","b","c"]}}}`

func TestFold(t *testing.T) {
	t.Parallel()
	f := setup(t)
	for i, c := range []struct {
		events []string
		want   string
	}{
		{[]string{ping}, `"ping" "*" running a=pending b=pending`},
		{[]string{ping, `ret.a {"retcode":1}`}, `"ping" "*" running a=failed b=pending`},
		{[]string{ping, `ret.a {"success":false}`, `ret.b {"return":false}`}, `"ping" "*" failed a=failed b=ok`},
		{[]string{`ret.a {"fun":"echo"}`}, `"echo" null ok a=ok`},
		{[]string{`ret.a {"fun":"echo","tgt":"a"}`, ping}, `"ping" "*" running a=ok b=pending`},
		{[]string{ping, `ret.c {"id":"a"}`}, `"ping" "*" running a=pending b=pending c=ok!unexpected`},
		{[]string{ping, `ret.a {}`, `ret.b {}`, `expect {"minions":["c"]}`}, `"ping" "*" running a=ok b=ok c=pending`},
		{[]string{`expect {"minions":["c"]}`, `ret.c {}`, ping}, `"ping" "*" running a=pending b=pending c=ok`},
		{[]string{ping, `new {"fun":"other","minions":["c"]}`}, `"ping" "*" running!conflict a=pending b=pending c=pending`},
		{[]string{ping, `new {"id":"a","return":1,"fun":"other"}`}, `"ping" "*" running a=pending b=pending`},
		{[]string{`new {"tgt":["a"],"minions":["a"]}`, `ret.a {}`, `new {"tgt":["b"],"minions":["b"]}`}, `null ["a","b"] running a=ok b=pending`},
		{
			[]string{`ret.a {"return":1}`, `ret.a {"return":1,"_stamp":"x"}`, `ret.a {"retcode":1}`, `ret.a {"retcode":1}`},
			`null null ok a=ok!1`,
		},
		{[]string{`ret.a {"retcode":{"f":0,"g":2}}`, `ret.b {"success":[true,false]}`}, `null null failed a=failed b=failed`},
		{[]string{`ret.a {"return":{"fun":"runner.x","success":false}}`}, `"runner.x" "a" failed a=failed`},
		{[]string{ping, `missing {"minions":["a"]}`}, `"ping" "*" running a=missing b=pending`},
		{[]string{ping, `ret.a {}`, `missing {"minions":["a","b","c"]}`, `missing {"minions":["b"]}`}, `"ping" "*" incomplete a=ok b=missing`},
		{[]string{ping, `ret.a {"retcode":1}`, `missing {"minions":["b"]}`}, `"ping" "*" failed a=failed b=missing`},
		{[]string{`missing {"minions":["b"]}`, ping, `ret.a {}`, ping}, `"ping" "*" incomplete a=ok b=missing`},
		{[]string{ping, `missing {"minions":["a","b"]}`, `ret.a {}`, `ret.b {"_stamp":"2020-01-01T00:00:00"}`}, `"ping" "*" ok a=ok!late b=ok`},
		// A name without a key is missing, unless a syndic may know it or the publish does not say.
		{[]string{`new {"tgt":"a,x","tgt_type":"list","minions":["a"]}`, `ret.a {}`}, `null "a,x" incomplete a=ok x=missing`},
		{[]string{`new {"tgt":["a","x"],"tgt_type":"list","minions":["a"]}`, `ret.x {}`}, `null ["a","x"] running a=pending x=ok`},
		{[]string{`new {"tgt":["x"],"tgt_type":"list","minions":[],"to":5}`}, `null ["x"] running x=pending`},
		{[]string{`new {"tgt":["x"],"tgt_type":"list"}`}, `null ["x"] running x=pending`},
		{[]string{`new {"tgt":["x"],"tgt_type":"list","minions":[]}`, `expect {"minions":["x"]}`}, `null ["x"] running x=pending`},
		// A syndic has a verdict only if it answers.
		{[]string{ping, `expect {"minions":["c"],"syndic":"b"}`, ping}, `"ping" "*" running a=pending c=pending`},
		{[]string{`expect {"minions":["c"],"syndic":"b"}`, ping, `ret.b {}`}, `"ping" "*" running a=pending b=ok c=pending`},
		{[]string{ping, `expect {"minions":[],"syndic":"b"}`, `ret.a {}`, `missing {"minions":["b"]}`}, `"ping" "*" ok a=ok`},
		// A batch has all its targets from its first slice.
		{[]string{batch, `ret.a {}`}, `null "*" running a=ok b=pending c=pending`},
		{[]string{batch, `ret.a {}`, `missing {"minions":["c"]}`, `new {"tgt":["b"],"tgt_type":"list","minions":["b"]}`}, `null "*" running a=ok b=pending c=missing`},
		{[]string{`ret.a oops`, `ret.a {}`}, `null null ok a=ok`},
	} {
		jid := fmt.Sprint(i)
		f.send(jid, c.events...)
		if f.describe(jid) != c.want {
			t.Errorf("%q\n got %s\nwant %s", c.events, f.describe(jid), c.want)
		}
	}
}

func TestListIsOrderedByTimeAndPaged(t *testing.T) {
	t.Parallel()
	f := setup(t)
	for jid, day := range map[string]int{"zz": 1, "20990101000000000000": 2, "a": 3, "b": 3, "00": 4} {
		f.send(jid, `ret.m {}`, fmt.Sprintf(`new {"_stamp":"1969-12-0%dT00:00:00"}`, day))
	}
	var got []string
	for q := (job.Query{Page: projections.Page{Limit: 2}}); ; {
		page, next, err := job.List(t.Context(), f.store, q)
		lt.Check(err)
		for _, s := range page {
			got = append(got, s.JID)
		}
		q.Cursor = next
		if next == "" {
			break
		}
	}
	if want := []string{"00", "b", "a", "20990101000000000000", "zz"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestWait(t *testing.T) {
	t.Parallel()
	f := setup(t)
	// A return may overtake its publish, and must not end the wait by itself.
	events := []string{`ret.a {}`, ping, `ret.b {}`}
	for begin := range len(events) + 1 {
		jid := fmt.Sprint(begin)
		f.send(jid, events[:begin]...)
		done := make(chan job.Job)
		go func() { done <- lt.Must(job.Wait(t.Context(), f.log, jid)) }()
		f.send(jid, events[begin:]...)
		if j := <-done; j.Counts[job.OK] != 2 || !j.Published {
			t.Errorf("begun after %d events: %+v", begin, j.Summary)
		}
	}
}

func TestWaitGivesUp(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.send("slow", ping, `ret.a {}`)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if j, err := job.Wait(ctx, f.log, "slow"); !errors.Is(err, context.DeadlineExceeded) || j.Counts[job.Pending] != 1 {
		t.Errorf("%+v, %v", j.Summary, err)
	}
	if _, err := job.Read(t.Context(), f.log, "none"); !errors.Is(err, ledger.ErrNotFound) {
		t.Error(err)
	}
}
