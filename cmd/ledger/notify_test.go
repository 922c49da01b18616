package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

func notifying(t *testing.T, in *lt.Inbox) []string {
	return []string{"--config", file(t, fmt.Sprintf("notify:\n  - name: ops\n    url: %s\n    group-wait: 0s\n    events: [cause.opened, job.incomplete, ledger.damaged]\n", in.URL))}
}

// fail records a run in which a state fails.
func (s served) fail(t *testing.T, state string) {
	c := lt.Must(client.New(s.url, s.token))
	defer c.Close()
	data := lt.JSON(fmt.Sprintf(`{"fun":"state.sls","fun_args":[%q],"return":{"cmd_|-%[1]s_|-x_|-run":{"result":false,"comment":"no"}}}`, state))
	lt.Must(c.Append(t.Context(), api.Record{Kind: subjects.Return, JID: state, Minion: "web01", Data: data}))
}

func (h home) expectStates(in *lt.Inbox, want ...string) {
	h.Helper()
	if got := api.List(in.Await(len(want)), func(n lt.Notification) string { return n.Data.State }); !slices.Equal(got, want) {
		h.Errorf("got %q, want %q", got, want)
	}
}

func TestNotificationsOutlastAKill(t *testing.T) {
	t.Parallel()
	h, in := newHome(t), lt.NewInbox(t)
	config := notifying(t, in)
	in.Refuse(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no "+r.URL.Path+"\x1b[2J", http.StatusBadGateway)
	})
	s := h.serve(config...)
	s.fail(t, "first")
	lt.Eventually(t, "a failure", func() bool { return strings.Contains(s.get("/v1/receivers"), `"failing":true`) })
	test := h.start("notify", "test", "ops")
	shown := h.finish(test, 1) + test.stderr() + h.run("notify", "list") + h.run("status") + s.get("/metrics")
	for _, want := range []string{
		`ops answered 502 Bad Gateway`, `ops +webhook +failing +1 +0 +0 +never`, `ops: last error at .*502 Bad Gateway: no \[redacted\]\\x1b`,
		`Notify +ops: failing; 1 waiting`, `ledger_notify_backlog{receiver="ops"} 1`, `ledger_notify_failing{receiver="ops"} 1`,
	} {
		h.matches("the output", shown, want)
	}
	h.matches("the CSV", h.run("notify", "list", "--csv"), `^name,.*,last_error,.*\nops,webhook,failing,1,0,0,,\d.*502 Bad Gateway.*\n$`)
	scoped := served{url: s.url, token: parse[api.Token](h.run("token", "create", "team", "--role", "read", "--minions", "web*", "--json")).Secret}
	if got := scoped.get("/v1/status") + scoped.get("/v1/receivers"); strings.Contains(got, `"ops"`) {
		t.Errorf("a token with a scope sees %s", got)
	}
	s.fail(t, "second")
	lt.Check(s.Process.Kill())
	h.finish(s.process, -1)
	shown += s.stderr()

	in.Refuse(nil)
	s = h.serve(config...)
	h.expectStates(in, "first", "second")
	if first := in.Taken()[0]; first.ID != in.Attempts()[0].ID || first.Data.Link != s.url+"/ui/state?id=first" {
		t.Errorf("%s: %s", first.ID, first.Body)
	}
	h.matches("the test", h.run("notify", "test", "ops"), "^ops answered 200 OK")
	unknown := h.start("notify", "test", "opps")
	h.matches("a mistyped name", h.finish(unknown, 3)+unknown.stderr(), "there are ops")
	shown += s.get("/v1/status") + s.get("/v1/events") + s.stderr()
	if strings.Contains(shown, lt.InboxSecret) || holding(lt.InboxSecret, h.dir) != nil {
		t.Errorf("the URL is in the data directory, or in %s", shown)
	}
}

func TestRebuildsAndRestoresNotifyNobody(t *testing.T) {
	t.Parallel()
	h, in := newHome(t), lt.NewInbox(t)
	s := h.serve(notifying(t, in)...)
	s.fail(t, "before")
	in.Await(1)
	h.run("replay")
	h.importText(`salt/job/old/ret/a	{"fun":"state.sls","return":{"cmd_|-imported_|-x_|-run":{"result":false}}}`)
	h.stop(s)
	h.removeFiles("views")
	s = h.serve(notifying(t, in)...)
	s.fail(t, "after")
	h.expectStates(in, "before", "after")

	c := lt.Must(client.New(s.url, s.token))
	defer c.Close()
	lt.Must(c.Append(t.Context(), api.Record{Kind: subjects.Publish, JID: "open", Data: lt.JSON(`{"fun":"cmd.run","minions":["a"]}`)}))
	backup := filepath.Join(t.TempDir(), "backup")
	h.run("backup", backup)
	other, otherInbox := newHome(t), lt.NewInbox(t)
	s = other.serve(append(notifying(t, otherInbox), "--silence", "1s")...)
	other.run("restore", backup)
	lt.Eventually(t, "the job to time out", func() bool { return strings.Contains(s.get("/v1/jobs/open"), `"incomplete"`) })
	s.fail(t, "restored")
	otherInbox.Await(1)
	s.fail(t, "last")
	other.expectStates(otherInbox, "restored", "last")
}

func TestDamageIsNotified(t *testing.T) {
	t.Parallel()
	h, in := newHome(t), lt.NewInbox(t)
	h.importJobs(1, 3, "fine")
	h.run("archive")
	h.removeFiles("jetstream/*/streams/OBJ_LEDGER_ARCHIVE/msgs/*.blk")
	h.serve(notifying(t, in)...)
	if n := in.Await(1)[0]; n.Type != "ledger.damaged" || n.Data.Message == "" {
		t.Errorf("%s", n.Body)
	}
}

func TestAWrongReceiverIsRefusedAtStart(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.refuses("line 4: events has no event", "--config", file(t, "\ufeffnotify:\r\n- name: ops\r\n  url: https://example.org/hunter2\r\n  events: [cause.open]\r\n"))
	h.refuses("line 3: a value starts with *", "--config", file(t, "notify:\n- name: ops\n  minions: *hunter2\n"))
	h.refuses("line 1: invalid argument", "--config", file(t, "page-url: ledger.example.org"))
}
