package server

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/auth"
)

// mixedFleet records jobs of the example topology's minions. All results, messages and arguments have HUSH in them.
func (f fixture) mixedFleet() {
	f.call(200, "POST /v1/topology/apply "+fleetFile(example, false))
	add := func(kind, jid, minion, data string) {
		f.call(200, fmt.Sprintf(`POST /v1/events {"kind":%q,"jid":%q,"minion":%q,"data":%s}`, kind, jid, minion, data))
	}
	run := func(result string) string {
		return `{"fun":"state.apply","fun_args":["HUSH"],"return":{"cmd_|-nginx_|-run HUSH_|-run":{"name":"HUSH","result":` + result + `,"comment":"HUSH","changes":{"stderr":"HUSH"}}}}`
	}
	add("publish", "both", "", `{"fun":"state.apply","arg":["HUSH"],"tgt":["web01","web02","db01","db02"],"tgt_type":"list","minions":["web01","web02","db01"],"metadata":{"k":"HUSH"}}`)
	add("return", "both", "web01", run("false"))
	add("return", "both", "web01", run("true"))
	add("return", "both", "web02", `{"fun":"state.apply","fun_args":["HUSH"],"return":["Rendering HUSH failed"]}`)
	add("return", "both", "db01", run("false"))
	add("publish", "mixed", "", `{"fun":"cmd.run","arg":["password=HUSH"],"tgt":"web01 or db01","tgt_type":"compound","minions":["web01","db01"],"parent":"theirs-too"}`)
	add("return", "mixed", "web01", `{"fun":"cmd.run","return":{"HUSH":{"password":"x"}},"retcode":0}`)
	add("missing", "mixed", "", `{"minions":["db01"],"reason":"no answer"}`)
	add("publish", "theirs", "", `{"fun":"cmd.run","tgt":"db01","minions":["db01"],"parent":"both"}`)
	add("return", "theirs-too", "web-master", `{"return":{"fun":"runner.state.orch","return":"db01"}}`)
	add("publish", "theirs-gone", "", `{"fun":"cmd.run","minions":["db01"]}`)
	f.call(200, `POST /v1/jobs/theirs-gone/erase {"reason":"HUSH on db01"}`)
	f.call(200, `POST /v1/gaps {"id":"g","minion":"db01","cause":"dropped","count":1,"from":"2026-01-01T00:00:00Z","until":"2026-01-01T00:00:00Z","jids":["both"]}`)
}

// ask gives a stream a moment to say what it has.
func (f fixture) ask(token, method, target string) (int, string) {
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	r := httptest.NewRequestWithContext(ctx, method, target, strings.NewReader("{}"))
	r.Header.Set("Authorization", "Bearer "+token)
	w := &stopAt{httptest.NewRecorder(), `"jid":"last"`, cancel}
	defer time.AfterFunc(time.Minute, cancel).Stop()
	f.Server.ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

// A stopAt ends a request once its answer has a mark.
type stopAt struct {
	*httptest.ResponseRecorder
	mark string
	stop func()
}

func (w *stopAt) Write(b []byte) (int, error) {
	if strings.Contains(string(b), w.mark) {
		w.stop()
	}
	return w.ResponseRecorder.Write(b)
}

func TestNoRouteLeavesAScope(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.mixedFleet()
	f.call(200, `POST /v1/events {"kind":"return","jid":"last","minion":"web01","data":{}}`)
	values := map[string][]string{
		"jid": {"both", "mixed", "theirs", "theirs-too", "theirs-gone"}, "id": {"web01", "web02", "db01", "web-master"}, "revision": {"1"},
		"seq": strings.Fields("1 2 3 4 5 6 7 8 9 10 11 12 13 14"), "at": {"11"}, "minion": {"*", "db01"}, "like": {"*"}, "all": {"true"}, "runs": {"5"},
		"state": {"nginx"}, "text": {"hu", "ren"}, "to": {"both", "mixed", "theirs"}, "only": {"failing", "slow"}, "name": {"app", "db", "*"}, "service": {"db"}, "tgt": {"db*"}, "fun": {"cmd.run"}, "metadata": {"k"}, "command": {"start"}, "after": {"0"}, "timeout": {"1ms"},
	}
	for _, c := range []struct {
		scope  api.Scope
		hidden []string
	}{
		{api.Scope{Minions: []string{"web*"}}, []string{"db01", "db02", "theirs", "web-master", "prod:db"}},
		{api.Scope{NoResults: true}, []string{"HUSH", "postgres://"}},
		{api.Scope{Minions: []string{"web0?"}, NoResults: true}, []string{"db01", "theirs", "HUSH"}},
	} {
		token, answered := f.secret(auth.Token{Role: auth.Read, Scope: c.scope}), 0
		for path, item := range f.spec.Paths.Map() {
			for method, op := range item.Operations() {
				paths, queries := []string{path}, []string{""}
				for _, p := range op.Parameters {
					var filled []string
					for _, value := range values[p.Value.Name] {
						if p.Value.In == "path" {
							filled = append(filled, strings.ReplaceAll(path, "{"+p.Value.Name+"}", value))
						} else if path != "/v1/watch" {
							queries = append(queries, p.Value.Name+"="+value)
						}
					}
					if filled != nil {
						paths = filled
					}
				}
				if always, ok := map[string]string{"/v1/watch": "after=0&all=true", "/v1/jobs/{jid}/wait": "timeout=1ms"}[path]; ok {
					queries = []string{always}
				}
				_, open := f.routes()[auth.Scoped][method+" "+path]
				for _, path := range paths {
					for _, query := range queries {
						code, body := f.ask(token, method, path+"?"+query)
						// A pillar has the options of the minion's own services, whatever they say.
						body = strings.ReplaceAll(body, "postgres://db01.example.com", "postgres://")
						if i := slices.IndexFunc(c.hidden, func(text string) bool { return strings.Contains(body, text) }); i >= 0 {
							t.Errorf("with %v, %s %s?%s shows %s: %.900s", c.scope, method, path, query, c.hidden[i], body)
						} else if !open && op.Security == nil && code != http.StatusForbidden || code >= 500 {
							t.Errorf("with %v, %s %s?%s answers %d: %s", c.scope, method, path, query, code, body)
						} else if code == http.StatusOK {
							answered++
						}
					}
				}
			}
		}
		if answered < 60 {
			t.Errorf("with %v, only %d requests were answered", c.scope, answered)
		}
	}
}

func TestWhatAScopeLeaves(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.mixedFleet()
	web, quiet := f.secret(auth.Token{Role: auth.Read, Scope: api.Scope{Minions: []string{"web*"}}}), f.secret(auth.Token{Role: auth.Read, Scope: api.Scope{NoResults: true}})
	for _, c := range []struct{ token, target, want string }{
		{web, "/v1/jobs?limit=1", `"jid":"mixed"`},
		{web, "/v1/jobs?status=ok", `"tgt":"[hidden]","tgt_type":"compound","user":"","status":"ok"`},
		{web, "/v1/jobs?status=incomplete", `"items":[]`},
		{web, "/v1/jobs?tgt=db01", `"items":[]`},
		{web, "/v1/jobs?minion=db01", `"items":[]`},
		{web, "/v1/jobs?minion=*&status=incomplete", `"items":[]`},
		{web, "/v1/jobs?service=db", `"not_found"`},
		{web, "/v1/jobs/both", `"counts":{"failed":2},"arg":["HUSH"]`},
		{web, "/v1/jobs/both/outcomes", `"tgt":["web01","web02"]`},
		{web, "/v1/jobs/mixed/wait", `"counts":{"ok":1}`},
		{web, "/v1/status", `"jobs":{"failed":1,"ok":1},"verdicts":{"failed":2,"ok":1},"minions":2,"minions_failing":2`},
		{web, "/v1/trend?step=24h", `"verdicts":{"failed":2,"ok":1}`},
		{web, "/v1/causes", `"message":"HUSH: HUSH","minions":["web01"]`},
		{web, "/v1/topology", `"name":"prod:app"`},
		{web, "/v1/topology/pillar/web02", `"deps":{"db":null}`},
		{web, "/v1/events?limit=1&kind=return&after=5", `"minion":"web01"`},
		{quiet, "/v1/jobs/both", `"reason":"1 of 1 state failed: nginx"`},
		{quiet, "/v1/jobs/both", `"cmd_|-nginx_|-[hidden] 1_|-run":{`},
		{quiet, "/v1/minions/db01", `"state":"nginx","function":"cmd.run"`},
		{web, "/v1/states?only=failing", `"minions":["web01"],"total":1,"failing":1`},
		{web, "/v1/changes", `"items":[{"jid":"both","minion":"web01"`},
		{web, "/v1/search?text=rendering", `"minion":"web02"`},
		{web, "/v1/jobs/both/targets", `["web01","web02"]`},
		{quiet, "/v1/changes", `"name":"nginx","changes":"[hidden]"`},
		{quiet, "/v1/changes?name=run*", `"forbidden"`},
		{quiet, "/v1/search?text=HUSH", `"forbidden"`},
		{quiet, "/v1/jobs?metadata=k%3DHUSH", `"forbidden"`},
	} {
		if _, body := f.ask(c.token, "GET", c.target); !strings.Contains(body, c.want) {
			t.Errorf("%s: %s lacks %s", c.target, body, c.want)
		}
	}
	for _, jid := range []string{"theirs", "theirs-gone", "never"} {
		began := time.Now()
		code, body := f.ask(web, "GET", "/v1/jobs/"+jid+"/wait?timeout=200ms")
		if code != 404 || strings.Contains(body, "removed") || time.Since(began) < 200*time.Millisecond {
			t.Errorf("the wait for %s stands out: %d %s after %s", jid, code, body, time.Since(began))
		}
	}
	f.expect(200, "GET /v1/status", `"minions":3`)
	f.expect(200, "GET /v1/tokens", `"role":"read","minions":["web*"]`, `"no_results":true`)
	f.expect(400, `POST /v1/tokens {"role":"read","minion":"web01"}`, "--minions")
	f.expect(400, `POST /v1/tokens {"role":"write","minions":["web*"]}`, "only a token with the role read")
	f.expect(400, `POST /v1/tokens {"role":"read","minions":[]}`, "from 1 to")
	f.expect(400, `POST /v1/tokens {"role":"read","minions":[""]}`, "from 1 to")
}
