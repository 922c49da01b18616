package server

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"jobledger/internal/auth"
	lt "jobledger/internal/testing/ledgertest"
)

func (f fixture) secret(t auth.Token) string {
	_, secret, err := f.tokens.Create(f.Context(), t, "")
	lt.Check(err)
	return secret
}

// as makes a request over TCP, where nobody is trusted.
func (f fixture) as(secret, request string) (int, string) {
	parts := append(strings.SplitN(request, " ", 3), "")
	r, w := httptest.NewRequestWithContext(f.Context(), parts[0], parts[1], strings.NewReader(parts[2])), httptest.NewRecorder()
	r.Header.Set("Authorization", secret)
	f.Server.ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

// who lists, apart from the server's own table, who may use each route.
var who = map[string][]string{
	"nobody minion read write admin": {"GET /healthz", "GET /readyz"},
	"minion write admin":             {"POST /v1/events", "POST /v1/events/batch", "POST /v1/gaps"},
	"write admin":                    {"POST /v1/jids", "POST /v1/close-old-jobs", "POST /v1/backlogs"},
	"read write admin": {
		"GET /metrics", "GET /v1/status", "GET /v1/position", "GET /v1/checkpoint", "GET /v1/events", "GET /v1/watch",
		"GET /v1/jobs", "GET /v1/jobs/{jid}", "GET /v1/jobs/{jid}/wait", "GET /v1/jobs/{jid}/summary", "GET /v1/jobs/{jid}/proof", "GET /v1/jobs/{jid}/returns",
		"GET /v1/minions", "GET /v1/minions/{id}", "GET /v1/minions/{id}/history", "GET /v1/causes", "GET /v1/minion-ids", "GET /v1/overdue", "GET /v1/returns/latest",
		"GET /v1/events/{seq}", "GET /v1/jobs/{jid}/outcomes", "GET /v1/trend", "GET /v1/loads", "GET /v1/loads/{jid}", "GET /v1/loads/{jid}/outline",
		"GET /v1/topology", "GET /v1/topology/dump", "GET /v1/topology/targets", "GET /v1/topology/pillar/{id}", "GET /v1/topology/rollout",
		"GET /v1/changes", "GET /v1/states", "GET /v1/states/{state}", "GET /v1/search", "GET /v1/jobs/{jid}/diff", "GET /v1/jobs/{jid}/targets",
		"GET /v1/topology/changes", "GET /v1/topology/changes/{revision}", "POST /v1/topology/plan", "GET /v1/receivers",
	},
	"admin": {
		"POST /v1/topology/changes", "POST /v1/topology/apply", "POST /v1/views/rebuild", "POST /v1/verify", "POST /v1/jobs/{jid}/erase", "POST /v1/archive",
		"POST /v1/receivers/{name}/test", "POST /v1/retirements", "POST /v1/redactions", "POST /v1/backup", "POST /v1/backup/done", "GET /v1/backup/{kind}/{name}", "POST /v1/restore", "POST /v1/repair", "POST /v1/tokens", "GET /v1/tokens", "POST /v1/tokens/{id}/revoke",
	},
}

func TestEveryRouteWithEveryRoleAndWithNone(t *testing.T) {
	t.Parallel()
	f := setup(t)
	admin := f.secret(auth.Token{Role: auth.Admin})
	callers := [][2]string{
		{"nobody", ""}, {"nobody", "Bearer"}, {"nobody", "Bearer wrong"}, {"nobody", "Basic " + admin},
		{"nobody", "Bearer " + f.secret(auth.Token{Role: auth.Admin, Expires: time.Now()})},
		{"minion", "Bearer " + f.secret(auth.Token{Role: auth.Minion, Minion: "m"})}, {"read", "Bearer " + f.secret(auth.Token{Role: auth.Read})},
		{"write", "Bearer " + f.secret(auth.Token{Role: auth.Write})}, {"admin", "bearer  " + admin},
	}
	var listed []string
	for roles, routes := range who {
		listed = append(listed, routes...)
		for _, route := range routes {
			for _, c := range callers {
				// One who is let in gets as far as the parameter that no route takes.
				want := http.StatusForbidden
				if slices.Contains(strings.Fields(roles), c[0]) {
					want = http.StatusBadRequest
				} else if c[0] == "nobody" {
					want = http.StatusUnauthorized
				}
				if got, body := f.as(c[1], route+"?other=1"); got != want {
					t.Errorf("%s as %s: got %d, want %d: %s", route, c[0], got, want, body)
				}
			}
		}
	}
	slices.Sort(listed)
	if !slices.Equal(listed, f.patterns()) {
		t.Errorf("the routes are %q", f.patterns())
	}
}

func TestAMinionsTokenWritesOnlyItsReturns(t *testing.T) {
	t.Parallel()
	f := setup(t)
	made, secret, _ := f.tokens.Create(t.Context(), auth.Token{Role: auth.Minion, Minion: "web01"}, "")
	for record, want := range map[string]int{
		`{"kind":"return","jid":"J","minion":"web01","data":{"id":"db01","return":1}}`:  200,
		`{"tag":"salt/job/K/ret/web01","data":{"return":1}}`:                            200,
		`{"kind":"return","jid":"J","minion":"db01","data":{"id":"web01","return":1}}`:  403,
		`{"kind":"return","jid":"J","minion":"WEB01","data":{}}`:                        403,
		`{"kind":"publish","jid":"J","minion":"web01","data":{"id":"db01","return":1}}`: 403,
		`{"kind":"nocache","jid":"J"}`:                                                  403,
		`{"kind":"missing","jid":"J","data":{"minions":["db01"]}}`:                      403,
		`{"tag":"salt/job/J/ret/db01","data":{"id":"web01"}}`:                           403,
		`{"tag":"salt/run/J/ret","master":"web01","data":{"fun":"runner.x"}}`:           403,
	} {
		if got, body := f.as("Bearer "+secret, "POST /v1/events "+record); got != want {
			t.Errorf("%s: got %d %s", record, got, body)
		}
		if _, body := f.as("Bearer "+secret, `POST /v1/events/batch {"records":[`+record+"]}"); strings.Contains(body, "forbidden") != (want == 403) {
			t.Errorf("%s in a batch: got %s", record, body)
		}
	}
	if events := f.call(200, "GET /v1/events?after=1"); strings.Count(events, `"seq"`) != 2 || strings.Count(events, `"minion":"web01"`) != 2 ||
		strings.Count(events, `"token":"`+made.ID) != 2 {
		t.Errorf("the log has %s", events)
	}
}

func TestAMinionsTokenCannotPassAnotherOffAsItsResource(t *testing.T) {
	t.Parallel()
	f := setup(t)
	const record = `POST /v1/events {"kind":"return","jid":"J","minion":"db01","data":{"id":"web01","resource_id":"db01"}}`
	f.as("Bearer "+f.secret(auth.Token{Role: auth.Minion, Minion: "web01"}), record)
	f.expect(200, "GET /v1/minion-ids", `"items":["web01/db01"]`)
}

func TestAMinionsTokenHasOnlyItsShareAndNoFuture(t *testing.T) {
	t.Parallel()
	f := setup(t)
	made, secret, _ := f.tokens.Create(t.Context(), auth.Token{Role: auth.Minion, Minion: "m"}, "")
	write := `POST /v1/events {"kind":"return","jid":"J","minion":"m","occurred":"9999-01-01T00:00:00Z","data":{}}`
	f.limits.minions.add(made.ID, maxPerMinion)
	busy, _ := f.as("Bearer "+secret, write)
	f.limits.minions.add(made.ID, -maxPerMinion)
	if free, _ := f.as("Bearer "+secret, write); busy != 429 || free != 200 || len(f.limits.minions.held) > 0 || strings.Contains(f.call(200, "GET /v1/jobs"), "9999-") {
		t.Errorf("got %d and %d, and %s", busy, free, f.call(200, "GET /v1/jobs"))
	}
	f.expect(200, "GET /metrics", `ledger_appends_refused_total{reason="overloaded"} 1`)
}

func TestEachKindOfEventNamesItsToken(t *testing.T) {
	t.Parallel()
	f := setup(t)
	made, secret, _ := f.tokens.Create(t.Context(), auth.Token{Role: auth.Admin}, "")
	for _, request := range []string{
		`POST /v1/events {"kind":"publish","jid":"J","occurred":"2020-01-01T00:00:00Z","data":{"minions":["m"]}}`, `POST /v1/close-old-jobs {"jids":["J"]}`,
		`POST /v1/topology/changes {"ops":[{"op":"reset"}]}`, `POST /v1/tokens {"role":"read"}`, `POST /v1/retirements {"minions":["m"]}`, `POST /v1/jobs/J/erase {"reason":"r"}`,
	} {
		before := lt.Must(f.log.Head(t.Context()))
		f.as("Bearer "+secret, request)
		f.expect(200, fmt.Sprint("GET /v1/events?after=", before), `"token":"`+made.ID)
	}
	if strings.Contains(f.call(200, "GET /v1/events")+f.call(200, "GET /v1/tokens"), secret) {
		t.Error("the secret can be read back")
	}
}

func TestRevokingEndsAWatch(t *testing.T) {
	t.Parallel()
	f := setup(t)
	server := httptest.NewServer(f.Server)
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	r := lt.Must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/v1/watch", nil))
	secret := f.secret(auth.Token{Role: auth.Read, Name: "w"})
	r.Header.Set("Authorization", "Bearer "+secret)
	resp, err := server.Client().Do(r)
	lt.Check(err)
	defer resp.Body.Close()
	f.call(200, "POST /v1/tokens/w/revoke {}")
	if status, body := f.as("Bearer "+secret, "GET /v1/jobs"); status != 401 || !strings.Contains(body, "is revoked") {
		t.Errorf("got %d %s", status, body)
	}
	_, _ = io.Copy(io.Discard, resp.Body)
	if ctx.Err() != nil {
		t.Error("the watch went on")
	}
}

func TestARevocationOutlastsAnOlderAnswer(t *testing.T) {
	t.Parallel()
	f := setup(t)
	made, secret, err := f.tokens.Create(f.Context(), auth.Token{Role: auth.Read}, "")
	lt.Check(err)
	bucket := lt.Must(f.js.KeyValue(f.Context(), "LEDGER_TOKENS"))
	active := lt.Must(bucket.Get(f.Context(), made.ID)).Value()
	lt.Must(f.tokens.Revoke(f.Context(), made.ID, ""))
	for range 2 {
		if status, body := f.as("Bearer "+secret, "GET /v1/jobs"); status != 401 {
			t.Fatalf("got %d %s", status, body)
		}
		lt.Must(bucket.Put(f.Context(), made.ID, active))
		time.Sleep(time.Second) // so long, a server goes by what it has read
	}
}
