package notify

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"jobledger/internal/event"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

const secret = "whsec_c2lnbnMgdGhlIHRlc3RzJyBub3RpZmljYXRpb25zIQ=="

func TestOneMessageForEachCause(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("secret-file: " + file(t, "\ufeff"+secret+"\r\n"))
	fleet := func(comment, commit string) {
		jid := r.nextJID()
		var records []ledger.Record
		for i := range 800 {
			minion := fmt.Sprintf("web%03d", i)
			records = append(records, ledger.Record{Kind: subjects.Return, JID: jid, Minion: minion, Data: lt.JSON(run("nginx", strings.ReplaceAll(comment, "HOST", minion), commit))})
		}
		lt.Must(r.Log.AppendAll(t.Context(), records))
	}
	r.atOnce(func() {
		fleet("", "good")
		fleet("no certificate for HOST", "bad")
	})
	opened := r.expect("cause.opened nginx web000,web001,web002")[0]
	r.contains(string(opened.Body), `{"type":"cause.opened","timestamp":"`, `"count":800`, `"function":"service.running"`, `"link":"https://ledger.example.org/ui/state?id=nginx"`,
		`"revision":{"states":{"commit":"bad"}`, `"last_passed_revision":{"states":{"commit":"good"}`, "nginx (service.running) fails on 800 minions since revision bad.")
	if len(opened.Data.Minions) != 100 || opened.Data.Message != "no certificate for <minion>" {
		t.Errorf("%+v", opened.Data)
	}

	// Neither the same failure again, nor one more minion, nor a part of the fleet that is fixed is news.
	r.apply("nginx", "no certificate for web000", "web000")
	r.apply("nginx", "no certificate for web999", "web999")
	r.settle()
	fleet("", "fix")
	r.settle()
	r.add(subjects.Return, r.nextJID(), "web999", run("nginx", "", "fix"))
	resolved := r.expect("cause.resolved nginx web000,web001,web002")[0]
	r.contains(string(resolved.Body), `"count":801`, `"fixed_revision":{"states":{"commit":"fix"}`, `"cause":"`+opened.Data.Cause)

	verifier := lt.Must(webhooks.NewWebhook(secret))
	for _, n := range []lt.Notification{opened, resolved} {
		if err := verifier.Verify(n.Body, n.Header); err != nil || verifier.Verify(append(n.Body, ' '), n.Header) == nil {
			t.Errorf("the signature: %v", err)
		}
	}
}

func TestAWaveWaits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("group-wait: 1h")
	for _, minion := range []string{"a", "b"} {
		r.apply("nginx", "down", minion)
		lt.Eventually(t, "the wave", func() bool {
			for _, c := range r.stored().Causes {
				return has(c.Data.Minions, minion)
			}
			return false
		})
	}
	r.stop()
	w := &watcher{Notifier: r.n, Receiver: r.Receivers[0]}
	lt.Check(w.load(t.Context()))
	lt.Check(w.checkCauses(t.Context(), time.Now().Add(time.Hour)))
	lt.Check(w.commit(t.Context()))
	r.resume()
	r.expect("cause.opened nginx a,b")
}

func TestThePastIsNoNews(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.apply("old", "down", "a")
	r.start("events: ['*']")
	for i, at := range []time.Time{time.Now().Add(-48 * time.Hour), time.Now()} {
		jid := r.nextJID()
		lt.Must(r.Log.AppendAll(t.Context(), []ledger.Record{
			{Kind: subjects.Publish, JID: jid, Origin: event.ImportOrigin, Occurred: at, Data: lt.JSON(`{"fun":"state.apply","minions":["i0","i1"]}`)},
			{Kind: subjects.Return, JID: jid, Minion: fmt.Sprint("i", i), Origin: event.ImportOrigin, Occurred: at, Data: lt.JSON(run("imported", "down", ""))},
			{Kind: subjects.Missing, JID: jid, Occurred: at, Data: lt.JSON(`{"minions":["i0","i1"]}`)},
		}))
	}
	r.apply("old", "", "a")
	r.settle()

	// A spool's records are late, and count, even if it also holds the fix.
	r.stop()
	for i, comment := range []string{"down", ""} {
		at := time.Now().Add(time.Duration(i-2) * time.Minute)
		lt.Must(r.Log.Append(t.Context(), ledger.Record{Kind: subjects.Return, JID: r.nextJID(), Minion: "b", Occurred: at, Data: lt.JSON(run("spooled", comment, ""))}))
	}
	r.start("")
	r.expect("cause.opened spooled b", "cause.resolved spooled b")

	// A return that conflicts with one that stands brings back nothing.
	r.add(subjects.Return, "j00005", "b", run("spooled", "otherwise", ""))
	r.settle()
}

func TestAFlappingCauseIsReportedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("")
	for range 2 {
		r.apply("nginx", "down", "a")
		if r.expect("cause.opened nginx a")[0].Data.Flapping {
			t.Error("it flaps too soon")
		}
		r.apply("nginx", "", "a")
		r.expect("cause.resolved nginx a")
	}
	r.apply("nginx", "down", "a")
	r.contains(string(r.expect("cause.opened nginx a")[0].Body), `"flapping":true`, "is flapping on a.")
	for _, comment := range []string{"", "down", ""} {
		r.apply("nginx", comment, "a")
		r.settle()
	}
	r.stop()
	r.start("flap-wait: 1ms")
	r.expect("cause.resolved nginx a")
	r.apply("nginx", "down", "a")
	if r.expect("cause.opened nginx a")[0].Data.Flapping {
		t.Error("it still flaps")
	}
}

func TestAMinionThatOthersNameSharesTheirCause(t *testing.T) {
	t.Parallel()
	for _, order := range [][]string{{"db01", "web01"}, {"web01", "db01"}} {
		t.Run(order[0], func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.start("")
			r.apply("app", "cannot reach db01", order[0])
			r.expect("cause.opened app " + order[0])
			r.apply("app", "cannot reach db01", order[1])
			r.settle()
			r.apply("app", "", order[0])
			r.settle()
			r.apply("app", "", order[1])
			r.expect("cause.resolved app db01,web01")
		})
	}
}

func TestWholeRunsRequisitesAndRetirement(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("")
	r.add(subjects.Return, r.nextJID(), "a", `{"fun":"state.apply","fun_args":[],"retcode":1,"return":["Rendering SLS 'base:app' failed: Jinja variable 'x' is undefined"]}`)
	r.contains(string(r.expect("cause.opened a")[0].Body), `"state":""`, "A whole state run fails on a.", "Jinja variable", "/ui/causes")
	r.add(subjects.Return, r.nextJID(), "b", `{"fun":"state.apply","fun_args":[],"return":{
		"pkg_|-pkg_|-pkg_|-installed":{"result":false,"comment":"no such package","__run_num__":0},
		"service_|-svc_|-svc_|-running":{"result":false,"comment":"One or more requisite failed: app.pkg","__run_num__":1}}}`)
	r.expect("cause.opened pkg b")
	lt.Must(r.Log.Retire(t.Context(), ledger.Retirement{Minions: []string{"b"}}))
	r.expect("cause.resolved pkg b")
	r.settle()
}

func TestMessagesHoldNoSecret(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("events: [cause.*, job.failed]")
	// Nothing masks what a NATS client publishes by itself.
	direct := strings.Replace(run("db", "login failed with hunter2-xyz", ""), `"user"`, `"pillar":{"password":"hunter2-xyz"},"user"`, 1)
	lt.Must(r.js.Publish(t.Context(), "job.direct.ret.a", []byte(direct)))
	r.expect("cause.opened db a", "job.failed state.apply a")

	// A redaction and an erasure reach the backlog, and the first resolves nothing.
	r.stop()
	r.start("")
	r.inbox.Refuse(unavailable)
	r.apply("licence", "bad key hunter2-abc", "b")
	lt.Eventually(t, "the backlog", func() bool { return r.n.List()[0].Backlog == 1 })
	erased := r.apply("other", "bad key hunter2-def", "c")
	lt.Eventually(t, "the backlog", func() bool { return r.n.List()[0].Backlog == 2 })
	lt.Must(r.Log.Redact(t.Context(), ledger.RedactOrder{Reason: "leak", Value: "hunter2-abc"}, func(ledger.Redacted) {}))
	lt.Must(r.Log.Remove(t.Context(), ledger.Removal{Kind: subjects.Erase, JIDs: []string{erased}, Reason: "leak"}))
	lt.Eventually(t, "the erased cause to end", func() bool { return r.n.List()[0].Backlog == 3 })
	r.inbox.Refuse(nil)
	r.expect("cause.opened licence b", "cause.opened [redacted] c", "cause.resolved [redacted] c")
	r.apply("licence", "bad key [redacted]", "b")
	r.settle()
	r.apply("licence", "", "b")
	r.expect("cause.resolved licence b")
	if i := slices.IndexFunc(r.inbox.Taken(), func(n lt.Notification) bool { return strings.Contains(string(n.Body), "hunter2") }); i >= 0 {
		t.Errorf("%s", r.inbox.Taken()[i].Body)
	}
}

func TestAFailedRequisiteFixesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("")
	highstate := func(pkg, nginx string) {
		r.add(subjects.Return, r.nextJID(), "a", fmt.Sprintf(`{"fun":"state.apply","fun_args":[],"return":{
			"pkg_|-pkg_|-pkg_|-installed":{"result":%t,"comment":%q,"__run_num__":0},
			"service_|-nginx_|-nginx_|-running":{"result":%t,"comment":%q,"__run_num__":1}}}`, pkg == "", pkg, nginx == "", nginx))
	}
	highstate("", "boom")
	r.expect("cause.opened nginx a")
	highstate("no such package", "One or more requisite failed: app.pkg")
	r.expect("cause.opened pkg a")
	r.settle()
	highstate("", "boom")
	r.expect("cause.resolved pkg a")
	r.settle()
	highstate("", "")
	r.expect("cause.resolved nginx a")
	r.settle()
}

func TestAMinionThatIsOffHoldsNothingOpen(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("")
	miss := func(minions string) {
		jid := r.nextJID()
		r.add(subjects.Publish, jid, "", `{"fun":"state.apply","minions":`+minions+`}`)
		r.add(subjects.Missing, jid, "", `{"minions":`+minions+`}`)
	}
	r.atOnce(func() { r.apply("nginx", "down", "a", "b", "off") })
	r.expect("cause.opened nginx a,b,off")
	miss(`["a","b","off"]`)
	r.settle()
	fix := r.apply("nginx", "", "a", "b")
	r.contains(string(r.expect("cause.resolved nginx a,b,off")[0].Body), `"unanswered":["off"]`, "as of revision c-"+fix+", except on minions that do not answer")

	r.add(subjects.Return, r.nextJID(), "off", `{"fun":"test.ping","return":true}`)
	r.settle()
	r.apply("nginx", "down", "off")
	r.expect("cause.opened nginx off")
}

func TestAStragglerHidesNoOutage(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("")
	var fleet []string
	for i := range 40 {
		fleet = append(fleet, fmt.Sprintf("w%02d", i))
	}
	var outage string
	for round := range 3 {
		r.atOnce(func() { // so it never sees the fix
			r.apply("nginx", "", fleet[1:4]...)
			outage = r.apply("nginx", "down", fleet[min(round, 1):4]...)
		})
		n := r.expect("cause.opened nginx w00,w01,w02")[0]
		if n.Data.Flapping != (round == 2) || !strings.Contains(string(n.Body), `"revision":{"states":{"commit":"c-`+outage) {
			t.Errorf("round %d: %s", round, n.Body)
		}
		r.settle()
	}
	r.atOnce(func() { r.apply("nginx", "down", fleet...) })
	if n := r.expect("cause.opened nginx w00,w01,w02")[0]; n.Data.Flapping || n.Data.Count != 40 {
		t.Errorf("%s", n.Body)
	}

	// The next outage may hit other minions.
	r.apply("nginx", "", fleet[1:]...)
	lt.Eventually(t, "it to recede", func() bool { return slices.Collect(maps.Values(r.stored().Causes))[0].Low == 1 })
	r.atOnce(func() { r.apply("nginx", "down", "x1", "x2") })
	r.expect("cause.opened nginx w00,x1,x2")
}

func TestErrorsThatVaryMakeNoStorm(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("")
	minions := strings.Split("abcdefghijkl", "")
	r.atOnce(func() {
		for _, minion := range minions {
			r.apply("pkg", "no package lib"+minion, minion)
		}
	})
	r.contains(r.expect("cause.opened pkg a", "cause.opened pkg b", "cause.opened pkg c", "cause.opened pkg d", "cause.opened pkg e", "cause.opened pkg f,g,h")[5].Data.Summary,
		"on 7 minions with various other errors")
	r.apply("pkg", "", minions[5:]...)
	r.expect("cause.resolved pkg f,g,h")

	// An error that changes with each commit is being worked on. One that changes by itself flaps.
	r.add(subjects.Return, r.nextJID(), "z", run("app", "first", "one"))
	r.expect("cause.opened app z")
	for _, next := range [][2]string{{"second", "two"}, {"third", "three"}, {"fourth", "three"}, {"fifth", "three"}} {
		r.atOnce(func() { r.add(subjects.Return, r.nextJID(), "z", run("app", next[0], next[1])) })
		if n := r.expect("cause.resolved app z", "cause.opened app z")[1]; n.Data.Flapping != (next[0] == "fifth") {
			t.Errorf("%s", n.Body)
		}
	}
	r.add(subjects.Return, r.nextJID(), "z", run("app", "sixth", "three"))
	r.settle()
}

func TestAnErasureLeavesACauseItsWords(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("users: root")
	r.add(subjects.Return, r.nextJID(), "other", strings.Replace(run("nginx", "down", ""), "root", "bob", 1))
	erased := r.apply("nginx", "down", "a")
	r.expect("cause.opened nginx a")
	r.apply("nginx", "down", "a")
	lt.Must(r.Log.Remove(t.Context(), ledger.Removal{Kind: subjects.Erase, JIDs: []string{erased}, Reason: "asked for"}))
	r.settle()
	r.apply("nginx", "", "a")
	r.contains(r.expect("cause.resolved nginx a")[0].Data.Message, "down")
}
