package server

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"

	"jobledger/internal/budget"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func returnOfSize(minion string, size int) string {
	return fmt.Sprintf(`POST /v1/events {"kind":"return","jid":"J","minion":%q,"data":{"return":"%s"}}`, minion, strings.Repeat("x", size))
}

func TestWhatIsExhaustedIsRefusedWithRetryAfter(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.call(200, returnOfSize("big", 2<<20))
	for name, c := range map[string]struct {
		pool            **budget.Pool
		refused, served string
	}{
		"requests":     {&f.limits.requests, "GET /v1/jobs", "GET /metrics"},
		"streams":      {&f.limits.streams, "GET /v1/jobs/J/wait", "GET /v1/jobs/J/summary"},
		"watchers":     {&f.limits.streams, "GET /v1/watch", returnOfSize("a", 2<<20)},
		"uploads":      {&f.limits.uploads, returnOfSize("e", 2<<20), returnOfSize("f", 1)},
		"small bodies": {&f.limits.small, returnOfSize("b", 1), "GET /v1/jobs"},
		"large bodies": {&f.limits.large, returnOfSize("c", 2<<20), returnOfSize("d", 1)},
		"large events": {&f.limits.large, "GET /v1/jobs/J", "GET /v1/jobs"},
		"answers":      {&f.limits.answers, "GET /v1/jobs/J?minion=big", "GET /v1/jobs/J/returns"},
	} {
		usual := *c.pool
		*c.pool = budget.NewPool(name, 8<<20, time.Millisecond)
		release := lt.Must((*c.pool).Take(t.Context(), 8<<20))
		parts, w := append(strings.SplitN(c.refused, " ", 3), ""), httptest.NewRecorder()
		f.ServeHTTP(w, httptest.NewRequest(parts[0], parts[1], strings.NewReader(parts[2])))
		if w.Code != 429 || w.Header().Get("Retry-After") == "" {
			t.Errorf("%s: got %d %.200s", name, w.Code, w.Body)
		}
		f.call(200, c.served)
		release()
		if name != "watchers" {
			f.call(200, c.refused)
		}
		if _, err := (*c.pool).Take(t.Context(), 8<<20); err != nil {
			t.Errorf("%s: not all was given back: %v", name, err)
		}
		*c.pool = usual
	}
}

func TestAPageEndsWhereItsMemoryDoes(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.limits.answers = budget.NewPool("answers", 2<<20, time.Second)
	for _, minion := range []string{"a", "b"} {
		f.call(200, returnOfSize(minion, 3<<20))
	}
	f.expect(200, "GET /v1/jobs/J?minion=b", `"counts":{"ok":2}`, `"b":{"verdict":"ok"`)
	f.expect(200, "GET /v1/events", `"next":"1-2"`)
}

func TestABodyDecompressesToNoMoreThanItSays(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	lt.Must(log.Return(t.Context(), "J", "honest", ledger.Result{Value: strings.Repeat("x", 1000)}))
	header := lt.Must(lt.Must(js.Stream(t.Context(), "LEDGER")).GetMsg(t.Context(), 1)).Header
	delete(header, "Nats-Expected-Last-Subject-Sequence")
	encoder := lt.Must(zstd.NewWriter(nil))
	frames := encoder.EncodeAll(make([]byte, 32<<20), encoder.EncodeAll(make([]byte, 1000), nil))
	lt.Must(js.PublishMsg(t.Context(), &nats.Msg{Subject: "job.J.ret.m", Header: header, Data: frames}))
	if e := lt.Must(log.Event(t.Context(), 2)); !strings.Contains(e.Unreadable, "decompress") {
		t.Errorf("got %q", e.Unreadable)
	}
}

func TestSlowClientsAreDropped(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.call(200, returnOfSize("big", 32<<20))
	f.limits.strideTime = 50 * time.Millisecond
	f.limits.requests = budget.NewPool("requests", 1, time.Minute)
	server := httptest.NewServer(f)
	defer server.Close()
	for _, stalled := range []string{"POST /v1/events HTTP/1.1\r\nHost: l\r\nContent-Length: 1000\r\n\r\n{", "GET /v1/jobs/J HTTP/1.1\r\nHost: l\r\n\r\n"} {
		conn := lt.Must(net.Dial("tcp", server.Listener.Addr().String()))
		defer conn.Close()
		lt.Must(io.WriteString(conn, stalled))
		lt.Must(conn.Read(make([]byte, 1)))
		f.call(http.StatusOK, "GET /v1/jobs") // in the one place that there is
	}
}
