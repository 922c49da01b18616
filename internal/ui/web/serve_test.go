package web_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
)

// halfClosed sends a request and closes its half of the connection, which ends
// the request's context in the server.
func (v user) halfClosed(request, rest string) (status int, body string) {
	base := lt.Must(url.Parse(v.base))
	conn := lt.Must(net.Dial("tcp", base.Host)).(*net.TCPConn)
	defer conn.Close()
	lt.Must(fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nCookie: %s\r\n%s", request, base.Host, v.http.Jar.Cookies(base)[0], rest))
	lt.Check(conn.CloseWrite())
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	lt.Check(err)
	defer resp.Body.Close()
	return resp.StatusCode, string(lt.Must(io.ReadAll(resp.Body)))
}

func TestNoPageIsAnEmptySuccess(t *testing.T) {
	r := newRig(t)
	r.answer("J", "m", true, 0)
	v := r.signedIn()
	for _, page := range []string{
		"", "jobs", "job?jid=J", "result?jid=J&minion=m", "events?jid=J", "event?seq=1", "proof?jid=J",
		"minions", "causes", "minion?id=m", "topology", "service?name=s", "machines",
	} {
		if status, body := v.halfClosed("GET /ui/"+page, "\r\n"); body == "" {
			t.Errorf("%s: got %d and nothing", page, status)
		}
	}
	const half = "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 1000\r\n\r\ntoken=a"
	if status, body := v.halfClosed("POST /ui/sign-in", half); status != http.StatusBadRequest || !strings.Contains(body, "cut short") {
		t.Errorf("half a form: got %d %.300s", status, body)
	}
	if status, _ := v.halfClosed("POST /ui/sign-out", "\r\n"); status == http.StatusOK {
		t.Error("signing out neither failed nor led anywhere")
	}
}
