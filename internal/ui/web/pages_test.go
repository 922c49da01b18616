package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

// highstate records the job j1, still waiting for m6, in events 1 to 6.
func (r rig) highstate() {
	const jid = "j1"
	r.publish(jid, "state.apply", "m1", "m2", "m3", "m4", "m5", "m6")
	r.answer(jid, "m1", stateRun("motd", true, "in the correct state", nil), 0)
	r.answer(jid, "m2", stateRun("motd", true, "updated", object{"diff": "--- \n+++ \n@@ -1 +1 @@\n-old\n+new\n"}), 0)
	r.answer(jid, "m3", stateRun("motd", nil, "set to be changed", object{"mode": "0644"}), 0)
	r.answer(jid, "m4", stateRun("motd", false, "no space on m4", nil), 2)
	r.answer(jid, "m5", stateRun("motd", false, "no space on m5", nil), 2)
}

func TestOverview(t *testing.T) {
	r := newRig(t)
	r.highstate()
	r.signedIn().get("./").is(http.StatusOK).
		says("tiles", "Running now 1", "Failing 2 of 6 minions", "Drifted 1", "Silent 0").
		says("running", "state.apply", "5 of 6 returned", "by alice").
		says("causes", "motd since "+time.Now().Format("2006-"), "no space on <minion> m4 m5").
		says("drifted", "m3").lacks("silent", "m6").
		says("chart", "2 failed 1 drifted 1 changed 1 ok 1 pending")
}

func TestAJobShowsItsGap(t *testing.T) {
	r := newRig(t)
	r.highstate()
	gap := `{"id": "1", "master": "top", "cause": "dropped", "count": 2, "from": "2020-01-01T10:00:00Z", "until": "2020-01-01T10:10:00Z", "jids": ["j1"]}`
	secret := r.token(api.TokenOrder{Role: "write"}).Secret
	r.stranger().do(http.MethodPost, "/v1/gaps", gap, "Authorization", "Bearer "+secret).is(http.StatusOK)
	p := r.signedIn().get("job?jid=j1").says("outcomes", "pending m6", "may be among the records that master top lost gap")
	if !strings.Contains(p.body, "master top lost 2 records from") {
		t.Errorf("no banner in %s", p.body)
	}
}

func TestOneJob(t *testing.T) {
	r := newRig(t)
	r.highstate()
	v := r.signedIn()
	p := v.get("job?jid=j1").is(http.StatusOK).says("facts", "Target *", "User alice").says("grid", "5 of 6 returned", "m1 m2 m3 m4 m5 m6").
		says("outcomes", "failed 2 minions", "m4 m5", "no space on m4", "drifted m3", "changed m2", "ok m1").says("slow", "motd", "12 ms")
	v.get("job?jid=last&verdict=failed&minion=5").says("cells", "m5").says("outcomes", "no space on m5").lacks("outcomes", "m4")
	v.get("job?jid=j1&verdict=bad").is(http.StatusBadRequest)
	if diff := v.get("result?jid=j1&minion=m2").body; !strings.Contains(diff, "<span class=\"removed\">-old\n</span><span class=\"added\">&#43;new") {
		t.Errorf("no diff in %s", diff)
	}
	v.get("events?jid=j1").says("events", "1", "publish", "state.apply on * by alice", "return m5 failed: 1 of 1 state")
	v.get("job?jid=j2").is(http.StatusNotFound).says("problem", `"j2"`)

	v.get("proof?jid=j2").is(http.StatusNotFound).says("problem", `"j2"`)
	proof := v.get("proof?jid=j1").is(http.StatusOK)
	if want := lt.Must(r.client.Proof(t.Context(), "j1")); proof.body != string(want) || proof.header.Get("Content-Disposition") != "attachment; filename=j1.proof" {
		t.Errorf("the proof is %v %.200q", proof.header, proof.body)
	}

	// The script's question is answered in full only if something has happened.
	tagOf := func(p page) string { return attribute(p.root().LastChild.LastChild, "data-tag") }
	lt.Eventually(t, "an unchanged page", func() bool {
		p = v.get("job?jid=j1")
		return v.get("job?jid=j1", "If-None-Match", tagOf(p)).status == http.StatusNotModified
	})
	r.answer("j1", "m6", "Pillar failed to render", 5)
	v.get("job?jid=j1", "If-None-Match", tagOf(p)).is(http.StatusOK).says("grid", "6 of 6 returned")
}

func TestResultsThatDifferCanBeScanned(t *testing.T) {
	r := newRig(t)
	for i := range 8 {
		r.answer("j1", fmt.Sprint("m", i), fmt.Sprint("up ", i, " days"), 0)
	}
	run := stateRun("a", true, "onlyif condition is false", nil)
	warned := stateRun("b", true, "", nil)
	for _, fields := range warned {
		fields.(object)["warnings"] = []string{"it is deprecated"}
	}
	maps.Copy(run, warned)
	r.answer("j2", "m", run, 0)
	v := r.signedIn()
	if body := v.get("job?jid=j1").body; !strings.Contains(body, ">up 7 days</code></summary>") {
		t.Errorf("the last result is hidden: %s", body)
	}
	v.get("job?jid=j2").says("outcomes", "it is deprecated", "1 state had nothing to do", "onlyif condition is false")
}

func TestAMegabyteOfOutputHidesNothingElse(t *testing.T) {
	r := newRig(t)
	r.publish("j1", "state.apply", "m")
	run := stateRun("build", false, "Command \"make\" run", object{"stdout": strings.Repeat("compiling\n", 300_000), "stderr": "cc: no space left"})
	maps.Copy(run, stateRun("zlast", false, "the other failure", nil))
	r.answer("j1", "m", run, 2)
	r.signedIn().get("result?jid=j1&minion=m").says("results", "left out", "the other failure").says("results", "cc: no space left")
}

func TestABigReturnLoadsOnDemand(t *testing.T) {
	r := newRig(t)
	r.publish("j1", "cmd.run", "m")
	r.answer("j1", "m", strings.Repeat("a line of output\n", 100_000)+"the end", 0)
	v := r.signedIn()
	job := v.get("job?jid=j1").says("outcomes", "Show the result, 1.7 MB")
	result := v.get(job.links("data-load")[0]).says("results", "a line of output", "1.4 MB left out", "the end", "Some of this result is left out")
	if whole := v.get("event?seq=2"); len(job.body) > 20_000 || len(result.body) > 1_200_000 || !strings.Contains(whole.body, "the end") {
		t.Errorf("the job takes %d bytes, the result %d and the download %d", len(job.body), len(result.body), len(whole.body))
	}
}

func TestAnOrchestrationIsATree(t *testing.T) {
	r := newRig(t)
	r.highstate()
	r.publish("top", "runner.state.orchestrate", "master")
	r.answer("top", "master", object{"fun": "runner.state.orchestrate", "success": true, "return": object{"outputter": "highstate", "retcode": 0, "data": object{"master": object{
		"salt_|-deploy_|-deploy_|-state": object{"result": true, "changes": object{}, "__jid__": "j1", "__run_num__": 0},
	}}}}, 0)
	v := r.signedIn()
	v.get("job?jid=top").says("tree", "running deploy state.apply on *")
	v.get("job?jid=j1").says("content", "its parent")
	v.crawl(func(page) {})
}

func TestJobFiltersAndPages(t *testing.T) {
	r := newRig(t)
	var records []api.Record
	for i := range 120 {
		records = append(records, record(subjects.Publish, fmt.Sprintf("j%03d", i), "", object{
			"fun": []string{"test.ping", "cmd.run"}[i%2], "tgt": fmt.Sprint("t", i), "user": fmt.Sprint("u", i), "minions": []string{fmt.Sprint("m", i)},
			"metadata": object{"ticket": fmt.Sprint("T", i)},
		}))
	}
	lt.Must(r.client.AppendBatch(t.Context(), records))
	r.answer("j007", "m7", "no", 1)
	v := r.signedIn()
	jobsOn := func(p page) []string {
		return slices.DeleteFunc(p.links("href"), func(link string) bool { return !strings.HasPrefix(link, "job?") })
	}
	for _, filter := range []string{"target=t7", "user=u7", "minion=m7", "status=failed", "status=ok&status=failed", "metadata=ticket%3DT7", "fun=cmd.*&user=u7&since=1h&all=true"} {
		if got := jobsOn(v.get("jobs?" + filter).is(http.StatusOK)); !slices.Equal(got, []string{"job?jid=j007"}) {
			t.Errorf("%s gives %q", filter, got)
		}
	}
	first := v.get("jobs?fun=cmd.run&user=&since=")
	second := v.get(first.links("rel")[0])
	if all := slices.Compact(slices.Sorted(slices.Values(append(jobsOn(first), jobsOn(second)...)))); first.address != "jobs?fun=cmd.run" || len(all) != 60 || second.links("rel") != nil {
		t.Errorf("%s and its next page have %q", first.address, all)
	}
	v.get("jobs?until=1h").says("none", "No jobs match")
	v.get("jobs?since=soon").is(http.StatusBadRequest).says("problem", `"soon" is not a time`).says("filters", "Function")
	v.get("jobs?fnu=x&user=").is(http.StatusOK).says("ignored", "ignored fnu in its address")
	v.get("jobs?user=u7&utm_source=mail&fbclid=1").is(http.StatusOK).says("jobs", "j007").lacks("content", "ignored")
}

func TestMinions(t *testing.T) {
	r := newRig(t)
	r.publish("j0", "state.apply", "m4")
	r.answer("j0", "m4", stateRun("motd", true, "", nil), 0)
	r.highstate()
	v := r.signedIn()
	if cells := v.get("minions?only=failing&id=*4").links("title"); !slices.Equal(cells, []string{"result?jid=j0&minion=m4", "result?jid=j1&minion=m4"}) {
		t.Errorf("the heat map has %q", cells)
	}
	lt.Must(r.client.Append(t.Context(), record(subjects.Missing, "j1", "", object{"minions": []string{"m6"}, "reason": "silent"})))
	if cells := v.get("minions?id=m6").links("title"); !slices.Equal(cells, []string{"result?jid=j1&minion=m6"}) {
		t.Errorf("the heat map has %q for a run that was missed", cells)
	}
	v.get("causes/").says("causes", "motd", "no space on <minion>", "What differs", "m4 m5")
	v.get("minions?only=drifted").says("minions", "m3 drifted").lacks("minions", "m4")
	v.get("minions?only=silent").says("minions", "Silent or missing 1", "m6 missing").lacks("minions", "m4")
	v.get("minion?id=m4").says("failing", "motd", "no space on m4", "First failed", "Last passed").says("history", "failed state.apply", "ok state.apply")
}

// declare adds a service with one unit on a machine.
func (r rig) declare(name, machine string) {
	r.change(
		object{"op": "add_machine", "args": object{"machine_id": machine}},
		object{"op": "add_service", "args": object{"service_id": name, "service_name": name}},
		object{"op": "add_service_unit", "args": object{"service_id": name, "unit_id": name}},
		object{"op": "assign_service_unit_to_machine", "args": object{"service_id": name, "unit_id": name, "machine_id": machine}},
	)
}

func TestTopology(t *testing.T) {
	r := newRig(t)
	lt.Must(r.client.Apply(t.Context(), api.FleetFile{File: "f", Text: `
modules: {db: {}, web: {}}
nodes: {m1: {tags: {role: web}}, m4: {tags: {role: db}}}
clusters: {c: {services: {
  db: {affinity: {type: tags, values: {role: db}}},
  web: {affinity: {type: tags, values: {role: web}}, deps: {db: {module: db}}}}}}`}))
	r.highstate()
	v := r.signedIn()
	v.get("topology").says("graph", "c:web to c:db", "db 1 unit failed", "web 1 unit ok · at risk", "All are in the cluster c.")
	v.get("service?name=c:db").says("facts", "Puts at risk c:web").says("units", "failed c:db/0 m4")
	v.get("machines").says("machines", "failed m4 c:db/0", "failed m5 undeclared")
	v.get("service?name=db2").is(http.StatusNotFound)
	v.crawl(func(page) {})
}

func TestThePast(t *testing.T) {
	r := newRig(t)
	r.highstate()
	r.declare("later", "m1")
	v := r.signedIn()
	v.get("./?at=4").says("past", "after event 4").says("tiles", "Failing 0", "Drifted 1")
	v.get("minions?at=4&only=failing").says("minions", "No minions match")
	v.get("topology?at=6").says("none", "No services by then")
	v.get("events?jid=j1&at=4").says("events", "m3").lacks("events", "m4")
	for _, link := range v.get("job?jid=j1&at=4").says("grid", "3 of 6 returned").links("title") {
		if !strings.Contains(link, "at=4") && !strings.HasPrefix(link, "proof") {
			t.Errorf("%s leaves the past", link)
		}
	}
	// An age becomes a time, so that the address keeps its meaning.
	p := v.get("jobs?at=2h").is(http.StatusOK).says("content", "before the ledger had recorded anything", "No jobs by then")
	if at := lt.Must(time.Parse(time.RFC3339, lt.Must(url.Parse(p.address)).Query().Get("at"))); time.Since(at).Round(time.Hour) != 2*time.Hour {
		t.Errorf("2h led to %s", p.address)
	}
	v.get("jobs?at=2999-01-01").lacks("banners", "past").says("jobs", "j1")
	v.get("jobs?at=then").is(http.StatusBadRequest).says("problem", `"then" is not a time`)
}
