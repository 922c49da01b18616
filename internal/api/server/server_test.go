package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/nats-io/nats.go/jetstream"
	"go.yaml.in/yaml/v3"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/auth"
	"jobledger/internal/daemon/maintenance"
	"jobledger/internal/history"
	"jobledger/internal/notify"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/load"
	"jobledger/projections/states"
	"jobledger/projections/topology"
)

// A fixture checks every answer against the OpenAPI file.
type fixture struct {
	*testing.T
	*Server
	js        jetstream.JetStream
	spec      *openapi3.T
	router    routers.Router
	stop      context.CancelFunc
	succeeded map[string]bool
}

func setup(t *testing.T, more ...projections.View) fixture {
	return setupOn(t, lt.Embedded(t), more...)
}

func setupOn(t *testing.T, js jetstream.JetStream, more ...projections.View) fixture {
	log, storage := lt.Open(t, js, 0)
	if len(more) > 0 {
		lt.Must(log.Return(t.Context(), "before the start", "m", ledger.Result{}))
	}
	all := append([]projections.View{load.View, job.View, states.View, topology.View, history.TreeView, history.BlocksView}, more...)
	views := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: all}))
	t.Cleanup(func() { lt.Check(views.Close()) })
	life, stop := context.WithCancel(t.Context())
	spec := lt.Must(openapi3.NewLoader().LoadFromFile("../../../docs/openapi.yaml"))
	m := &maintenance.Maintainer{
		Log: log, Storage: storage, Views: views, JIDs: lt.Must(jid.Open(life, js, jid.Options{})), Tokens: lt.Must(auth.Open(life, storage)),
		Signer: lt.Must(format.LoadSigner(t.TempDir())), Checker: maintenance.NewChecker(maintenance.DefaultCheck, storage, slog.Default()),
	}
	var config struct{ Notify yaml.Node }
	lt.Check(yaml.Unmarshal([]byte("notify: [{name: ops, url: '"+lt.NewInbox(t).URL+"'}]"), &config))
	notifier := lt.Must(notify.Open(life, notify.Parts{Receivers: lt.Must(notify.ReadReceivers(&config.Notify)), Log: log, Storage: storage, Logger: slog.Default()}))
	s := New(life, Parts{
		JIDs: m.JIDs, Timeouts: job.Timeouts{Log: log, Store: views, Silence: time.Minute}, SilentAfter: time.Hour,
		Storage: storage, Signer: m.Signer, Maintenance: m, Tokens: m.Tokens, Notifier: notifier, Views: all, Logger: slog.New(slog.DiscardHandler),
	})
	return fixture{t, s, js, spec, lt.Must(legacy.NewRouter(spec)), stop, map[string]bool{}}
}

// ServeHTTP serves the owner of the socket.
func (f fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.Server.ServeHTTP(w, r.WithContext(Trust(r.Context(), auth.Admin)))
}

func (f fixture) patterns() (all []string) {
	for _, routes := range f.routes() {
		all = slices.AppendSeq(all, maps.Keys(routes))
	}
	slices.Sort(all)
	return all
}

// call makes a request such as "POST /v1/jids {}", and returns the answer.
func (f fixture) call(status int, request string) string {
	f.Helper()
	parts := append(strings.SplitN(request, " ", 3), "")
	build := func() *http.Request {
		r := httptest.NewRequestWithContext(f.Context(), parts[0], parts[1], strings.NewReader(parts[2]))
		r.Header.Set("Content-Type", api.JSON)
		return r
	}
	w := httptest.NewRecorder()
	f.ServeHTTP(w, build())
	if w.Code != status {
		f.Errorf("%.100s: status %d, want %d: %.300s", request, w.Code, status, w.Body)
	}
	route, params, err := f.router.FindRoute(build())
	if err != nil {
		return w.Body.String()
	}
	input := &openapi3filter.RequestValidationInput{
		Request: build(), Route: route, PathParams: params,
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
	}
	if status == http.StatusOK {
		f.succeeded[parts[0]+" "+route.Path] = true
		err = openapi3filter.ValidateRequest(f.Context(), input)
	}
	if err == nil {
		err = openapi3filter.ValidateResponse(f.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: w.Code, Header: w.Header(), Body: io.NopCloser(bytes.NewReader(w.Body.Bytes())),
			Options: &openapi3filter.Options{IncludeResponseStatus: true},
		})
	}
	if err != nil {
		f.Errorf("%.100s departs from openapi.yaml: %.600v", request, err)
	}
	return w.Body.String()
}

func (f fixture) expect(status int, request string, wants ...string) {
	f.Helper()
	got := f.call(status, request)
	for _, want := range wants {
		if !strings.Contains(got, want) {
			f.Errorf("%.100s: %.600s lacks %s", request, got, want)
		}
	}
}

func (f fixture) status(h http.Handler, r *http.Request) int {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Code
}

func TestRoutesAndTheOpenAPIFileAgree(t *testing.T) {
	t.Parallel()
	f := setup(t)
	lt.Eventually(t, "readiness", func() bool { return f.status(f, httptest.NewRequest(http.MethodGet, "/readyz", nil)) == http.StatusOK })
	f.expect(200, "GET /healthz")
	f.expect(200, "GET /readyz")
	f.expect(200, "POST /v1/jids?count=2", `"jids":["2`)
	f.expect(200, `POST /v1/events {"kind":"publish","jid":"J","data":{"fun":"f","tgt":"*","key":"k","minions":["a","b"]}}`, `"stored"`)
	f.expect(200, `POST /v1/events/batch {"records":[
		{"kind":"return","jid":"J","minion":"a","occurred":"2026-01-01T00:00:00+01:00","data":{"fun":"f","return":{"$bytes":"/w=="},"retcode":1}},
		{"kind":"return","jid":"J","data":{}},
		{"kind":"return","jid":"J","minion":"a","origin":"me","data":{"return":2}}]}`,
		`[{"seq":2,"outcome":"stored"},{"error":{"kind":"invalid"`, `{"seq":3,"outcome":"conflict"}]`)
	f.expect(202, "GET /v1/jobs/J/wait?timeout=0s", `"b":{"verdict":"pending","reason":"no return yet","return":null,"retcode":null}`)
	f.expect(200, `POST /v1/events {"kind":"return","jid":"J","minion":"b","data":{"return":true}}`)
	f.expect(200, "GET /v1/jobs/J/wait", `"status":"failed"`)
	f.expect(200, "GET /v1/jobs/J", `"return":{"$bytes":"/w=="}`, `"time":"2025-12-31T23:00:00.000000Z"`, `"conflicts":[{"return":2`)
	f.expect(200, "GET /v1/jobs/J/returns", `{"a":{"return":{"$bytes":"/w=="},"retcode":1},"b":{"return":true}}`)
	f.expect(200, "GET /v1/jobs", `"jid":"J"`)
	f.expect(200, "GET /v1/jobs/J/summary", `"counts":{"failed":1,"ok":1}`)
	f.expect(200, "GET /v1/jobs/J?verdict=ok&minion=*", `"minions":{"b":`)
	f.expect(200, "GET /v1/returns/latest?fun=f", `"minion":"a"`)
	f.expect(200, "GET /v1/minion-ids?limit=1", `"items":["a"],"next"`)
	f.expect(200, "GET /v1/loads?except_fun=g&active_since=2026-01-01T00:00:00Z", `"load":{"fun":"f","tgt":"*"}`)
	f.expect(200, `POST /v1/events {"tag":"salt/auth","data":{}}`, `{"outcome":"ignored"}`)
	f.expect(200, `POST /v1/events {"tag":"salt/job/J/ret/b","data":{"cmd":"_minion_event","return":1}}`, `"ignored"`)
	f.expect(200, `POST /v1/events {"tag":"salt/job/J/ret/b","master":"top","data":{"return":"VALUE_TRIMMED"}}`, `"duplicate"`)
	f.expect(400, `POST /v1/events {"tag":"salt/job/J/new","jid":"K","data":{}}`, "leave them out")
	f.expect(200, "GET /v1/loads/J", `{"load":{"fun":"f","tgt":"*"},"minions":["a","b"]}`)
	f.expect(200, "GET /v1/loads/J/outline", `"end":`)
	f.expect(200, "GET /v1/events?jid=J", `"redacted":["key"]`, `"origin":"me"`)
	f.expect(200, "GET /v1/events?until=2026-01-01T00:00:00Z&minion=a&after=1", `[{"seq":2`, `"retcode":1}}]}`)
	f.expect(200, "POST /v1/views/rebuild", `{"position":4,"set_aside":0,"each":[{"name":"load",`)
	f.expect(200, "GET /metrics", `ledger_appends_total{kind="return",outcome="conflict"} 1`, "ledger_view_position 4", "ledger_jids_issued_total 2",
		`ledger_appends_refused_total{reason="invalid"} 2`)

	f.expect(200, `POST /v1/events {"kind":"publish","jid":"S","occurred":"2026-01-01T00:00:00Z","data":{"fun":"state.sls","minions":["a","b"],"metadata":{"k":1}}}`)
	f.expect(200, `POST /v1/events {"kind":"return","jid":"S","minion":"a","occurred":"2026-01-01T00:00:01Z",
		"data":{"return":{"a_|-b_|-c_|-d":{"result":false,"comment":"no","duration":1.5,"__jid__":"J"}}}}`)
	f.expect(200, `POST /v1/close-old-jobs {"jids":["S","S"]}`, `{"missing":1}`)
	f.expect(200, "GET /v1/jobs/S", `"children":[{"step":"b","jid":"J","job":{`, `"duration_ms":1.5`, `"verdict":"missing"`)
	f.expect(200, "GET /v1/jobs?fun=state.*&status=incomplete&status=ok&metadata=k%3D1&minion=b&until=yesterday&all=true", `[{"jid":"S"`)
	f.expect(200, "GET /v1/minions?verdict=failed", `[{"id":"a"`)
	f.expect(200, "GET /v1/minions?silent_since=now", `"last_run":null`)
	f.expect(200, "GET /v1/minions/a", `"last_passed":null,"first_failed":{"jid":"S"`)
	f.expect(200, "GET /v1/minions/b/history?fun=state.sls", `"verdict":"missing"`)
	f.expect(200, "GET /v1/causes", `[{"state":"b","function":"a.d","message":"no","minions":["a"],"since":"2026-01-01T00:00:01.000000Z","first_minion":"a"`)
	f.expect(200, "GET /v1/states?only=failing", `[{"state":"b","function":"a.d","sls":"","minions":["a"],"total":1,"failing":1`)
	f.expect(200, "GET /v1/states/b", `"verdict":"failed","message":"no"`)
	f.expect(200, "GET /v1/changes?corrective=true", `"items":[]`)
	f.expect(200, "GET /v1/search?text=NO", `"where":"b","excerpt":"no"`, `"progress":1`)
	f.expect(200, "GET /v1/jobs/J/diff?to=J", `"items":[]`)
	f.expect(200, "GET /v1/jobs/J/targets?verdict=failed", `["a"]`)
	f.expect(200, "GET /v1/minions?id=a*&runs=2", `"runs":[{"jid":"S"`)
	f.expect(200, "GET /v1/jobs/S/outcomes", `"minions":["b"],"returns":[]`, `"slowest":{"verdict":"failed"`, `"children":[{"step":"b"`)
	f.expect(200, "GET /v1/jobs/J/outcomes?minion=a&at=2", `"minions":["a"],"returns":[{"seq":2,"bytes":26}]}]`)
	f.expect(200, "GET /v1/events/2", `"minion":"a"`)
	f.expect(404, "GET /v1/events/999")
	f.expect(200, "GET /v1/trend?since=2026-01-01T00:00:00Z&until=2026-01-01T00:01:00Z&step=1m", `"jobs":{"failed":1},"verdicts":{"failed":1,"missing":1}},{`)
	f.expect(400, "GET /v1/trend?step=1s", "whole minutes")
	f.expect(200, "GET /v1/status?quick=true", `"head":7`)
	f.tryTopology()
	f.expect(200, "GET /v1/position?at=2", `"seq":2`)
	f.expect(400, "GET /v1/position?at=999", "no event 999")
	f.expect(200, "GET /v1/jobs/J?at=2", `"status":"running"`)
	f.expect(200, "GET /v1/jobs?at=1", `"counts":{"pending":2}`)
	f.expect(200, "GET /v1/events?kind=return&through=2&user=nobody", `"items":[]`)
	f.expect(200, "GET /v1/events?follow=true&limit=1", `"next":"1-0"`)
	f.expect(200, "GET /v1/checkpoint?size=2", `"size":2`)
	f.expect(200, "POST /v1/archive", `"live_events":0`)
	f.expect(200, `POST /v1/jobs/J/erase {"reason":"a leak"}`, `"related":["S"]`)
	f.expect(404, "GET /v1/jobs/J", "was erased", "a leak")
	f.expect(200, `POST /v1/events {"kind":"return","jid":"J","minion":"c","data":{}}`, `"removed"`)
	f.expect(400, `POST /v1/events {"kind":"erase","data":{"jids":["S"]}}`, "only the ledger itself")
	f.expect(200, "GET /v1/events?after=3", `"removed_by":`, `"kind":"erase"`)
	f.expect(200, "GET /v1/jobs/J/proof")
	f.expect(200, `POST /v1/verify {"checkpoints":[]}`, `"ok":true`)
	f.expect(200, `POST /v1/tokens {"name":"ci","role":"read","expires":"1d"}`, `"token":"ledger_`, `"expires"`)
	f.expect(200, "POST /v1/tokens/ci/revoke {}", `"state":"revoked"`)
	f.expect(200, "GET /v1/tokens", `"name":"ci"`)
	f.expect(200, "GET /v1/events?kind=token", `"action":"create"`, `"action":"revoke"`)
	f.expect(200, "GET /v1/status", `"damage":[]`, `"jobs":{"failed":1},"verdicts":{"failed":1,"missing":1},"minions":2,"minions_failing":1`, `"duplicates":1,"conflicts":1`)
	f.expect(404, `POST /v1/retirements {"minions":["a","typo"]}`, `minion \"typo\"`)
	f.expect(400, `POST /v1/retirements {"minions":[]}`, "name from 1")
	f.expect(200, `POST /v1/retirements {"minions":["b","a","b"],"reason":"sold"}`, `"minions":["a","b"]`)
	f.expect(200, "GET /v1/minions?retired=true&verdict=failed&verdict=silent", `"retired":"20`)
	f.expect(200, "GET /v1/events?kind=retire", `"reason":"sold"`)
	f.expect(200, `POST /v1/redactions {"value":"sold","dry_run":true}`, `"jobs":[{"jid":"","events":1,"paths":["reason"]}]`)
	f.expect(200, `POST /v1/redactions {"value":"sold","reason":"a leak"}`, `"seq":`)
	f.expect(200, "GET /v1/events?kind=retire&kind=redact", `"redacted_by":`, `"done":true`)
	f.expect(200, "GET /v1/overdue?master=top", `{"jobs":[],"poll_seconds":7.5,"heartbeat_seconds":20`)
	f.call(200, gap("1", `"master":"top"`))
	f.call(200, `POST /v1/backlogs {"master":"top","records":1}`)
	f.expect(200, "GET /v1/events?kind=gap", `"subject":"ledger.gap.1"`)
	f.expect(200, "POST /v1/backup")
	listed := lt.Must(archive.Parse(lt.Must(f.storage.BackupFile(t.Context(), archive.BackupManifest))))
	f.expect(200, "GET /v1/backup/"+archive.SegmentFile(listed.Segments[0].Object))
	f.expect(404, "GET /v1/backup/bodies/1.body")
	f.call(200, "POST /v1/backup/done")
	f.expect(200, "GET /v1/status", `"backed_up":`, `"receivers":[{"name":"ops"`)
	f.expect(200, "GET /v1/receivers", `"backlog":0`)
	f.expect(200, "POST /v1/receivers/ops/test", `"delivered":true`)
	f.expect(404, "POST /v1/receivers/other/test", "there are ops")
	f.expect(400, "POST /v1/restore", "no backup")
	f.expect(400, "POST /v1/repair", "no backup")
	f.succeeded["POST /v1/repair"] = true                                      // like the restore
	f.succeeded["GET /v1/watch"], f.succeeded["POST /v1/restore"] = true, true // streams, with tests of their own

	var described []string
	for path, item := range f.spec.Paths.Map() {
		for method, op := range item.Operations() {
			described = append(described, method+" "+path)
			// A route names the parameters it takes when it refuses another.
			var names []string
			for _, p := range op.Parameters {
				if p.Value.In == "query" {
					names = append(names, p.Value.Name)
				}
			}
			f.expect(400, method+" "+path+"?other=1", "takes: "+cmp.Or(strings.Join(names, ", "), "none")+`"`)
		}
	}
	slices.Sort(described)
	for what, routes := range map[string][]string{"served": f.patterns(), "tried": slices.Sorted(maps.Keys(f.succeeded))} {
		if !slices.Equal(routes, described) {
			t.Errorf("%s: %q\ndescribed: %q", what, routes, described)
		}
	}
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	f := setup(t)
	ret := `POST /v1/events {"kind":"return","jid":"J","minion":"m","data":`
	nested := func(n int) string { return ret + `{"return":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "}}" }
	f.expect(200, ret+`{"return":"kept"}}`)
	f.expect(400, "POST /v1/events", "malformed")
	f.expect(400, ret, "the JSON ends")
	f.expect(400, "POST /v1/events [1]", "must be a map")
	f.expect(400, `POST /v1/events {"kind":"return","jid":20260101120000000001}`, "minion id is empty")
	f.expect(400, `POST /v1/events {"kind":"return","jid":1}`, "jid must be a string")
	f.expect(400, `POST /v1/events {"kind":"return","retcode":1}`, "inside data")
	f.expect(400, `POST /v1/events {"kind":"expect","jid":"J","occurred":"noon"}`, "occurred must be")
	f.expect(400, `POST /v1/events/batch []`, "records")
	f.expect(413, nested(1001), "limit of 1000 levels")
	f.expect(413, nested(1_000_000), "limit of 1000 levels")
	f.expect(413, `POST /v1/events/batch {"records":[`+strings.Repeat("0,", 1000)+"0]}", "limit of 1000 records")
	f.expect(413, "GET /v1/jobs/"+strings.Repeat("x", 1025), "limit is 1024")
	f.expect(400, "POST /v1/jids?count=10001", "limit of 10000")
	f.expect(400, "GET /v1/jobs?cursor=!", "cursor")
	f.expect(400, "GET /v1/events?cursor=x", "cursor")
	f.expect(400, "GET /v1/jobs/J/wait?timeout=1h", "limit of 5m")
	f.expect(400, "GET /v1/events?jid=", "jid is empty")
	f.expect(400, "GET /v1/jobs?status=done", "not one of [running failed incomplete ok changed drifted]")
	f.expect(400, `POST /v1/close-old-jobs {"jids":[1]}`, "strings")
	f.expect(404, "GET /v1/jobs/K", `"not_found"`)
	f.expect(404, "GET /v1/jobs/J?minion=other", `"not_found"`)
	f.expect(404, "GET /v1/jobs/K/wait?timeout=1ms", `"not_found"`)
	f.expect(404, "DELETE /v1/jobs/J", `"no_route"`)

	huge := httptest.NewRequest(http.MethodPost, "/v1/events", nil)
	huge.ContentLength = 300 << 20
	packed := httptest.NewRequest(http.MethodPost, "/v1/events", strings.NewReader("\xdf\xff\xff\xff\xff"))
	packed.Header.Set("Content-Type", api.Msgpack)
	if got := []int{f.status(f, huge), f.status(f, packed)}; !slices.Equal(got, []int{413, 400}) {
		t.Errorf("statuses %v", got)
	}
	f.expect(200, "GET /v1/events", `[{"seq":1`, `"kept"}}]}`)
}

func TestEventPagesEndWhereTheLogDid(t *testing.T) {
	t.Parallel()
	f := setup(t)
	add := func() {
		var jids api.JIDs
		lt.Check(json.Unmarshal([]byte(f.call(200, "POST /v1/jids")), &jids))
		f.call(200, `POST /v1/events {"kind":"nocache","jid":"`+jids.JIDs[0]+`"}`)
	}
	for range 5 {
		add()
	}
	var seqs []uint64
	for cursor := ""; ; add() {
		var page api.Page[api.Event]
		lt.Check(json.Unmarshal([]byte(f.call(200, "GET /v1/events?limit=2"+cursor)), &page))
		for _, e := range page.Items {
			seqs = append(seqs, e.Seq)
		}
		cursor = "&cursor=" + page.Next
		if page.Next == "" {
			break
		}
	}
	if !slices.Equal(seqs, []uint64{1, 2, 3, 4, 5}) {
		t.Errorf("got %v", seqs)
	}
}

func TestStoppingTurnsWaitsAway(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.stop()
	f.expect(503, "GET /v1/jobs/J/wait", `"stopping"`)
	f.expect(503, "GET /readyz", `"stopping"`)
	f.expect(200, "GET /v1/jobs")
}

func TestReadyzNamesTheViewsThatItWaitsFor(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	f := setup(t, projections.View{Name: "slow", Fold: func(*projections.Rows, ledger.Event) { <-gate }})
	f.expect(503, "GET /readyz", `"waiting":["blocks","job","load","slow","states","topology","tree"]`, "waiting for the views: load at event 0, job at event 0", "slow at event 0",
		`{"name":"slow","version":0,"position":0,"ready":false}`)
	f.expect(200, "GET /healthz")
	gate <- struct{}{}
	lt.Eventually(t, "readiness", func() bool { return f.status(f, httptest.NewRequest(http.MethodGet, "/readyz", nil)) == http.StatusOK })

	// It latches: later lag is not unreadiness.
	lt.Must(f.log.Return(t.Context(), "later", "m", ledger.Result{}))
	f.expect(200, "GET /readyz")
	close(gate)
}

// Only a real connection has the deadlines that could cut these answers off.
func TestAServerThatIsStartingAnswers(t *testing.T) {
	t.Parallel()
	s := httptest.NewServer(Waiting(errors.New("it is starting")))
	defer s.Close()
	for path, want := range map[string]string{"/healthz": `200 {"status":"ok"}`, "/v1/jobs": "503 .*it is starting"} {
		resp, err := s.Client().Get(s.URL + path)
		lt.Check(err)
		got := fmt.Sprintf("%d %s", resp.StatusCode, lt.Must(io.ReadAll(resp.Body)))
		lt.Check(resp.Body.Close())
		if !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s gives %s", path, got)
		}
	}
}

func TestAClientWaitsForAViewUntilItsLimit(t *testing.T) {
	t.Parallel()
	s := httptest.NewServer(Waiting(projections.NotReadyError("the job view is not ready")))
	defer s.Close()
	c, told := lt.Must(client.New(s.URL, "token")), 0
	defer c.Close()
	c.OnWait = func(error) {
		told++
		if told == 2 {
			c.WaitUntil = time.Now()
		}
	}
	if _, err := c.Summary(t.Context(), "J"); err == nil || api.ErrorOf(err).Kind != api.NotReady || told != 2 {
		t.Errorf("after %d notices: %v", told, err)
	}
}
