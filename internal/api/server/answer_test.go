package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
)

// counted returns how many answers of a route the metrics have under a code.
func (f fixture) counted(route string, code int) string {
	series := fmt.Sprintf(`ledger_http_request_duration_seconds_count{code="%d",route=%q} `, code, route)
	_, rest, _ := strings.Cut(f.call(200, "GET /metrics"), series)
	count, _, _ := strings.Cut(rest, "\n")
	return count
}

func TestABodyThatStallsOrEndsEarlyIsRefused(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.limits.strideTime = 50 * time.Millisecond
	server := httptest.NewServer(f)
	defer server.Close()
	for _, route := range []string{
		"POST /v1/events", "POST /v1/events/batch", "POST /v1/close-old-jobs", "POST /v1/topology/plan", "POST /v1/topology/changes",
		"POST /v1/topology/apply", "POST /v1/verify", "POST /v1/jobs/{jid}/erase", "POST /v1/restore", "POST /v1/repair", "POST /v1/tokens", "POST /v1/tokens/{id}/revoke",
	} {
		want := http.StatusServiceUnavailable
		if route == "POST /v1/restore" || route == "POST /v1/repair" { // which no client sends again by itself
			want = http.StatusBadRequest
		}
		for _, ends := range []bool{false, true} {
			conn := lt.Must(net.Dial("tcp", server.Listener.Addr().String())).(*net.TCPConn)
			lt.Must(fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: l\r\nContent-Length: 1000\r\n\r\n{", route))
			if ends {
				lt.Check(conn.CloseWrite())
			}
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			lt.Check(err)
			if body := lt.Must(io.ReadAll(resp.Body)); resp.StatusCode != want || !strings.Contains(string(body), "cut short") {
				t.Errorf("%s, ending %t: got %s %s", route, ends, resp.Status, body)
			}
			lt.Check(errors.Join(resp.Body.Close(), conn.Close()))
		}
		lt.Eventually(t, "the metrics", func() bool { return f.counted(route, want) == "2" || t.Failed() })
	}
	f.expect(200, "GET /metrics", `ledger_appends_refused_total{reason="unavailable"} 4`)
}

func TestNoRouteAnswersACallerWhoHasLeftWithAnEmptySuccess(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.call(200, returnOfSize("m", 1))
	left, leave := context.WithCancel(t.Context())
	leave()
	for _, route := range f.patterns() {
		method, path, _ := strings.Cut(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "1"), " ")
		w := httptest.NewRecorder()
		f.ServeHTTP(w, httptest.NewRequestWithContext(left, method, path, strings.NewReader("{}")))
		if w.Body.Len() == 0 {
			t.Errorf("%s: got %d and nothing", route, w.Code)
		}
	}
	if gone, ok := f.counted("GET /v1/jobs", 499), f.counted("GET /v1/jobs", 200); gone != "1" || ok != "" {
		t.Errorf("counted %q times as left, and %q as answered", gone, ok)
	}
}

func TestAnAnswerThatIsMissingOrBreaksOffIsNoSuccess(t *testing.T) {
	t.Parallel()
	f := setup(t)
	for route, c := range map[string]struct {
		handler
		sent int
	}{
		"GET /silent": {func(*request) error { return nil }, 503},
		"GET /early": {func(r *request) error {
			r.begin("text/plain", 10)
			return io.ErrUnexpectedEOF
		}, 503},
		"GET /late": {func(r *request) error {
			lt.Must(io.WriteString(r.begin("text/plain", 10), "half"))
			return io.ErrUnexpectedEOF
		}, 200},
	} {
		f.mux.Handle(route, f.metrics.instrument(route, f.answer(c.handler)))
		if body := f.call(c.sent, route); f.counted(route, 503) != "1" || (body == "half") != (c.sent == 200) {
			t.Errorf("%s: got %q, counted as a failure %q times", route, body, f.counted(route, 503))
		}
	}
}

func TestEveryRouteAnswersThoughABodyStalls(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.limits.strideTime = 50 * time.Millisecond
	server := httptest.NewServer(f)
	defer server.Close()
	for _, route := range f.patterns() {
		conn := lt.Must(net.Dial("tcp", server.Listener.Addr().String()))
		lt.Check(conn.SetDeadline(time.Now().Add(time.Minute)))
		target := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "1")
		if strings.HasSuffix(route, "/wait") {
			target += "?timeout=0s"
		}
		lt.Must(fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: l\r\nContent-Length: 1000\r\n\r\n{", target))
		// A write whose deadline has passed as well closes the connection.
		if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: %v", route, err)
		}
		lt.Check(conn.Close())
	}
}
