package server

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func fleetFile(text string, prune bool) string {
	return lt.Must(ledger.ValueOf(map[string]any{"text": text, "prune": prune})).String()
}

var example = string(lt.Must(os.ReadFile("../../../docs/examples/fleet.yaml")))

// tryTopology is part of the test of all routes.
func (f fixture) tryTopology() {
	f.expect(404, "GET /v1/topology/rollout?command=start", "ledger topology apply")
	f.expect(200, "POST /v1/topology/plan "+fleetFile(example+"node: {}", false), `"revision":0,"changed":false`, `"kind":"warning"`)
	f.expect(200, "POST /v1/topology/apply "+fleetFile(example, false), `"revision":1,"changed":true`)
	f.expect(422, "POST /v1/topology/apply "+fleetFile("nodes: 1", true), `"kind":"invalid_config"`, `"line":1`)
	f.expect(400, `POST /v1/topology/apply {"txet":""}`, "with text")
	change := `POST /v1/topology/changes {"id":"once","user":"bob","ops":[{"op":"add_service_unit","args":{"service_id":"prod:db","unit_id":"u"}}]}`
	f.expect(200, change, `{"revision":2,"changed":true,"results":[1]}`)
	f.expect(200, change, `{"revision":2,"changed":true,"results":[1]}`)
	f.expect(422, `POST /v1/topology/changes {"ops":[{"op":"reset"},{"op":"remove_machine","args":{"machine_id":"db01"}}]}`, `"kind":"machine_not_found"`, `"operation":2`)
	f.expect(200, "GET /v1/topology/changes?limit=1", `"revision":2`, `"user":"bob"`, `"next"`)
	f.expect(200, "GET /v1/topology/changes/1", `"user":"api"`, `"configure_relation"`)
	f.expect(404, "GET /v1/topology/changes/3")
	f.expect(200, "GET /v1/topology", `"depends_on":["prod:db"]`, `{"id":"a","declared":false`)
	f.expect(200, "GET /v1/topology/dump?at=1", `"services":{}`)
	f.expect(200, "GET /v1/topology/targets?name=app", `["web01","web02"]`)
	f.expect(200, "GET /v1/topology/pillar/web02", `"dsn":"postgres://db01.example.com:5432/shop"`, `"deps":{"db":{"cluster":"prod"`)
	f.expect(200, "GET /v1/topology/rollout?command=stop&reverse=true&service=db&service=proxy",
		`[{"service":"prod:proxy","after":[]`, `{"service":"prod:db","after":["prod:proxy"],"minions":["db01"],"steps":[{"fun":"state.apply","arg":["example.stop"]`)
	f.expect(404, "GET /v1/topology/rollout?command=strat&service=db", "of prod:db")
	f.expect(422, "POST /v1/topology/apply "+fleetFile(strings.Replace(example, "clusters:", "cluster:", 1), true), "nothing is pruned")
	f.expect(404, "GET /v1/topology/rollout?command=strat", "[start, stop]")
	f.expect(400, `POST /v1/events {"kind":"topology","data":{}}`, "only the ledger itself")
}

// ran records a job, and what a minion returned to it, if anything.
func (f fixture) ran(jid, minion, fun, metadata, result string) {
	f.call(200, fmt.Sprintf(`POST /v1/events {"kind":"publish","jid":%q,"data":{"fun":%q,"minions":[%q],"metadata":{"ledger_rollout":{%s}}}}`, jid, fun, minion, metadata))
	if result != "" {
		f.call(200, fmt.Sprintf(`POST /v1/events {"kind":"return","jid":%q,"minion":%q,"master":"top","data":{"fun":%q,%s}}`, jid, minion, fun, result))
	}
}

const (
	passed, failed = `"return":true`, `"retcode":1`
	stateOK        = `"return":{"a_|-b_|-c_|-d":{"result":true}}`
)

func TestWhichJobDecidesForAUnit(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.call(200, "POST /v1/topology/apply "+fleetFile(example, false))
	for i, c := range []struct{ fun, metadata, result, app, proxy string }{
		{"test.ping", "", passed, "ok 0", "ok 0"},
		{"state.apply", "", failed, "failed 1", "failed 1"},
		{"test.ping", "", passed, "failed 1", "failed 1"},
		{"state.apply", `"service":"prod:app"`, stateOK, "ok 3", "ok "}, // the highstate has passed, whoever ran it
		{"state.apply", "", stateOK, "ok 4", "ok 4"},
		{"service.start", `"service":"prod:proxy"`, failed, "ok 4", "failed 5"},
		{"test.ping", `"service":"prod:proxy"`, passed, "ok 4", "failed 5"},
		{"state.apply", `"parent":"a test run"`, stateOK, "ok 4", "failed 5"},
		{"cmd.run", "", failed, "failed 8", "failed 8"},
		{"saltutil.find_job", "", passed, "failed 8", "failed 8"},
		{"cmd.run", "", passed, "ok 4", "failed 5"},
		{"test.sleep", "", "", "ok 4", "failed 5"},
	} {
		f.ran(fmt.Sprint(i), "web01", c.fun, c.metadata, c.result)
		var o struct {
			Services []struct {
				Units []struct {
					Verdict string `json:"verdict"`
					JID     string `json:"jid"`
				} `json:"units"`
			} `json:"services"`
		}
		lt.Check(lt.JSON(f.call(200, "GET /v1/topology")).Decode(&o))
		if got, want := fmt.Sprint(o.Services[1].Units[0], o.Services[2].Units[0]), "{"+c.app+"} {"+c.proxy+"}"; got != want {
			t.Errorf("after job %d: got %s, want %s", i, got, want)
		}
	}
	f.ran("gone", "db01", "test.ping", `"service":"another"`, "")
	f.call(200, `POST /v1/events {"kind":"missing","jid":"gone","data":{"minions":["db01"]}}`)
	f.ran("below", "web02", "test.ping", "", passed)
	f.call(200, `POST /v1/events {"kind":"expect","jid":"below","data":{"minions":["web02"],"syndic":"edge"}}`)
	f.expect(200, "GET /v1/topology", `"verdict":"missing"`, `"dependents":["prod:app","prod:proxy"]`, `"affected_by":["prod:db"]`, `"master":"top","syndic":"edge"`)
}

func TestJobsOfAServiceGoByTheTopologyOfTheirTime(t *testing.T) {
	t.Parallel()
	f := setup(t)
	place := func(services string) {
		f.call(200, "POST /v1/topology/apply "+fleetFile("nodes: {a: true, b: true}\nmodules: {log: {}}\nclusters: {prod: {services: {"+services+"}}}", true))
	}
	onBoth := func(when string) {
		f.ran(when+"-a", "a", "f", "", passed)
		f.ran(when+"-b", "b", "f", "", "")
	}
	web := "web: {deps: {l: {module: log, auto: true, local: true}}, affinity: {type: nodes, values: %s}}"
	for _, step := range [][2]string{{"before", ""}, {"first", fmt.Sprintf(web, "a")}, {"moved", fmt.Sprintf(web, "b")}, {"back", fmt.Sprintf(web, "a")}, {"gone", ""}} {
		place(step[1])
		onBoth(step[0])
	}
	for _, name := range []string{"prod:web", "log"} {
		var got []string
		for cursor := ""; ; {
			page := lt.JSON(f.call(200, "GET /v1/jobs?limit=2&service="+name+"&cursor="+cursor))
			for _, after := range strings.Split(page.String(), `"jid":"`)[1:] {
				jid, _, _ := strings.Cut(after, `"`)
				got = append(got, jid)
			}
			cursor = strings.Trim(page.Get("next").String(), `"`)
			if cursor == "null" {
				break
			}
		}
		if fmt.Sprint(got) != "[back-a moved-b first-a]" {
			t.Errorf("%s: got %v", name, got)
		}
	}
	f.expect(404, "GET /v1/jobs?service=wbe")
}

func TestARolloutIsATreeAndLivesWhileItsStepsDo(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.ran("old", "master", "runner.ledger.rollout", `"command":"go"`, "")
	f.ran("s1", "a", "f", `"parent":"old","label":"one"`, passed)
	f.ran("new", "master", "runner.ledger.rollout", `"resumes":"old"`, "")
	f.ran("s2", "a", "f", `"parent":"new","label":"two"`, "")
	f.expect(200, `POST /v1/events {"tag":"salt/run/new/new","master":"master","data":{"fun":"runner.ledger.rollout","fun_args":["go"],"_stamp":"2026-01-01T00:00:00"}}`, `"stored"`)
	f.expect(200, "GET /v1/jobs/new", `"children":[{"step":"resumed from","jid":"old"`, `"children":[{"step":"one","jid":"s1"`, `{"step":"two","jid":"s2"`)
	f.expect(200, "GET /v1/jobs/s2", `"parent":"new"`)

	later := time.Now().Add(time.Hour)
	for _, want := range []string{"running", "incomplete"} { // the first sweep closes the step
		lt.Check(f.timeouts.Sweep(t.Context(), time.Time{}, later))
		f.expect(200, "GET /v1/jobs/new/summary", `"status":"`+want)
		later = later.Add(time.Hour)
	}
	for _, jid := range []string{"s1", "new"} {
		f.call(200, "POST /v1/jobs/"+jid+`/erase {"reason":"r"}`)
		lt.Must(f.views.Compare(t.Context(), func(_, key string) bool {
			t.Errorf("without %s, a fresh fold differs in %q", jid, key)
			return false
		}))
	}
}
