package server

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

// watcher opens a stream, and returns a function that reads its next message.
func (f fixture) watcher(url, lastID string) func() string {
	r := lt.Must(http.NewRequestWithContext(f.Context(), http.MethodGet, url, nil))
	r.Header.Set("Last-Event-ID", lastID)
	resp, err := http.DefaultClient.Do(r)
	lt.Check(err)
	f.Cleanup(func() { _ = resp.Body.Close() })
	in := bufio.NewReader(resp.Body)
	return func() (message string) {
		for !strings.HasSuffix(message, "\n\n") {
			message += lt.Must(in.ReadString('\n'))
			if message == ":\n\n" {
				message = ""
			}
		}
		return message
	}
}

func TestWatch(t *testing.T) {
	t.Parallel()
	f := setup(t)
	s := httptest.NewServer(f)
	defer s.Close()
	defer f.stop()
	starts := func(message string, wants ...string) {
		t.Helper()
		if !strings.HasPrefix(message, wants[0]) || !strings.Contains(message, wants[len(wants)-1]) {
			t.Errorf("got %.300q, want %q", message, wants)
		}
	}
	lt.Must(f.log.Publish(t.Context(), "J", ledger.Call{Fun: "f", Minions: []string{"a", "b"}}))
	next := f.watcher(s.URL+"/v1/watch", "")
	starts(next(), "id: 1\n\n")
	lt.Must(f.log.Publish(t.Context(), "P", ledger.Call{Fun: "saltutil.find_job"}))
	lt.Must(f.log.Return(t.Context(), "J", "a", ledger.Result{Value: "x\n\ndata: forged", Retcode: 3}))
	lt.Must(f.log.Return(t.Context(), "J", "b", ledger.Result{}))
	starts(next(), "id: 3\ndata: {", `"verdict":"failed","reason":"retcode 3"}`+"\n\n")

	// The header, which a browser sends when it reconnects, beats the parameter.
	next = f.watcher(s.URL+"/v1/watch?all=true&after=0", "1")
	starts(next()+next(), "id: 1\n\nid: 2\n", `"jid":"P"`)
	next = f.watcher(s.URL+"/v1/watch?jid=J&minion=b", "")
	starts(next()+next(), "id: 0\n\nid: 1\n")
	starts(next(), "id: 4\n")
	f.expect(400, "GET /v1/watch?after=5", "the log ends at 4")
}

func TestAWatcherThatDoesNotReadHoldsUpNobody(t *testing.T) {
	t.Parallel()
	f := setup(t)
	s := httptest.NewServer(f)
	defer s.Close() // waits for the handlers
	defer f.stop()
	slow := f.watcher(s.URL+"/v1/watch", "")
	f.watcher(s.URL+"/v1/watch", "")
	// Far more than any buffer between the log and the watchers can hold.
	value := make([]byte, 500<<10)
	for i := range 60 {
		_, _ = rand.Read(value)
		lt.Must(f.log.Return(t.Context(), "J", fmt.Sprint(i), ledger.Result{Value: value}))
	}
	f.expect(200, "GET /v1/jobs", `"ok":60`)
	for seq := range 61 {
		if got := slow(); !strings.HasPrefix(got, fmt.Sprintf("id: %d\n", seq)) {
			t.Fatalf("got %.20q, want event %d", got, seq)
		}
	}
}
