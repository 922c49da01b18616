package notify

import (
	"context"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

func unavailable(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func TestAReceiverThatIsDownGetsAllInOrder(t *testing.T) {
	t.Parallel()
	r, slow, quick := newRig(t), lt.NewInbox(t), lt.NewInbox(t)
	slow.Refuse(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	r.inbox.Refuse(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3")
		http.Error(w, "slow down", http.StatusTooManyRequests)
	})
	r.start("", receiver("slow", slow, ""), receiver("quick", quick, ""))
	for i, state := range []string{"one", "two", "three"} {
		r.apply(state, "down", "a")
		quick.Await(i + 1)
		lt.Eventually(t, "the backlog", func() bool { return r.n.List()[0].Backlog == i+1 && r.n.List()[0].Failing })
	}
	r.stop()
	r.inbox.Refuse(nil)
	r.start("")
	if d := r.n.List()[0]; d.LastError != "it answered 429 Too Many Requests: slow down" {
		t.Errorf("%+v", d)
	}
	r.expect("cause.opened one a", "cause.opened two a", "cause.opened three a")
	r.settle()
	attempts := r.inbox.Attempts()
	if len(attempts) < 4 || attempts[1].Arrived.Sub(attempts[0].Arrived) < 3*time.Second || attempts[1].ID != attempts[0].ID || string(attempts[1].Body) != string(attempts[0].Body) {
		t.Errorf("the second attempt came too soon, or differs: %+v", attempts)
	}
	lt.Eventually(t, "the count", func() bool { return r.n.List()[0].Sent == 3 })
	if d := r.n.List()[0]; d.Failing || d.Backlog != 0 || d.Dropped != 0 || d.LastSuccess == "" {
		t.Errorf("%+v", d)
	}
}

func TestACorrectedURLIsTriedAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.inbox.Refuse(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	r.start("")
	r.apply("nginx", "down", "a")
	lt.Eventually(t, "the next attempt", func() bool { return time.Until(r.n.List()[0].NextAttempt.Parse()) > 50*time.Minute })
	r.stop()
	wrong := r.Receivers[0].address()
	for r.inbox = lt.NewInbox(t); receiver("ops", r.inbox, "").address() == wrong; {
		r.inbox.URL += "x"
	}
	r.start("")
	r.expect("cause.opened nginx a")
}

// idle returns a watcher that only the test drives.
func (r *rig) idle() *watcher {
	r.Receivers = []Receiver{receiver("ops", r.inbox, "")}
	r.n = lt.Must(Open(r.Context(), r.Parts))
	return r.n.watchers[0]
}

func TestADayOfFailuresDropsNothing(t *testing.T) {
	t.Parallel()
	w, now := newRig(t).idle(), time.Now()
	w.enqueue(message{Type: causeOpened}, now)
	w.enqueue(message{Type: causeResolved}, now)
	fail := func(status int, lasting time.Duration) {
		for end := now.Add(lasting); now.Before(end); now = w.courier.next {
			w.courier.id = w.memory.Outbox[0].ID
			w.noteAnswer(answer{status: status, failure: "no"}, now)
		}
	}
	for _, status := range []int{0, http.StatusNotFound, http.StatusBadGateway} {
		fail(status, 24*time.Hour)
	}
	if d := w.deliveries; d.Dropped != 0 || d.Failures < 3*1200 || d.Failures > 3*1800 {
		t.Errorf("want an attempt each minute: %+v", d)
	}
	// A message that is itself refused must not hold up the others for ever.
	fail(http.StatusBadRequest, 90*time.Minute)
	if w.deliveries.Dropped != 1 || w.memory.Outbox[0].Type != causeResolved {
		t.Errorf("%+v", w.deliveries)
	}
}

func TestTheBacklogIsBounded(t *testing.T) {
	t.Parallel()
	lt.Slow(t)
	r := newRig(t)
	w, queued := r.idle(), 0
	for _, noise := range []int{0, 10} {
		for range maxBacklog + 10 {
			text := fmt.Sprint(queued)
			for range noise {
				text += rand.Text()
			}
			w.enqueue(message{Type: causeOpened, Data: data{Message: text, Count: queued}}, time.Now())
			queued++
		}
		lt.Check(w.commit(t.Context()))
		kept, d := r.stored().Outbox, r.n.List()[0]
		if len(kept) > maxBacklog || len(kept) < 1000 || d.Backlog != len(kept) || d.Backlog+int(d.Dropped) != queued || !strings.HasPrefix(kept[len(kept)-1].Data.Message, fmt.Sprint(queued-1)) {
			t.Errorf("of %d, %d are kept: %+v", queued, len(kept), d)
		}
	}
}

func TestAnswersHoldNoURLAndNoSecret(t *testing.T) {
	t.Parallel()
	in, elsewhere := lt.NewInbox(t), lt.NewInbox(t)
	in.URL = strings.Replace(in.URL, "://", "://bot:hunter2@", 1) + "?key=hunter2%2Bhunter2"
	r := receiver("ops", in, "secret-file: "+file(t, secret))
	try := func(r Receiver, want string) {
		t.Helper()
		a := r.send(t.Context(), sample(time.Now(), ""))
		all := a.failure + " " + a.body
		for _, leak := range []string{lt.InboxSecret, "127.0.0.1", "localhost", "hunter2", secret[6:30], "Ym90Omh1bnRlcjI"} {
			if strings.Contains(all, leak) || !strings.Contains(a.failure, want) {
				t.Errorf("%s: it has %s, or lacks %s", all, leak, want)
			}
		}
	}
	in.Refuse(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, strings.ReplaceAll(r.Host+r.RequestURI, "/", `\/`)+r.FormValue("key")+r.Header.Get("Authorization")+secret, http.StatusNotFound)
	})
	try(r, "404 Not Found")
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		in.Refuse(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, status) })
		try(r, "redirects are not followed")
	}
	if elsewhere.Attempts() != nil {
		t.Error("a redirect was followed")
	}
	try(receiver("ops", &lt.Inbox{URL: "http://" + lt.FreePorts(1)[0] + "/" + lt.InboxSecret}, ""), "connection refused")

	private := httptest.NewUnstartedServer(http.NotFoundHandler())
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.StartTLS()
	defer private.Close()
	trust := "ca-file: " + file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw})))
	try(receiver("ops", &lt.Inbox{URL: private.URL}, ""), "ca-file")
	try(receiver("ops", &lt.Inbox{URL: private.URL}, trust), "404")
	try(receiver("ops", &lt.Inbox{URL: strings.Replace(private.URL, "127.0.0.1", "localhost", 1)}, trust), "for another host")
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Time{
		"120": now.Add(2 * time.Minute), "Sat, 31 Jan 2026 12:05:00 GMT": now.Add(5 * time.Minute), "99999999999999": now.Add(maxRetryAfter), "": {}, "-1": {}, "soon": {},
	} {
		if got := retryAfter(header, now); !got.Equal(want) {
			t.Errorf("%q: %v", header, got)
		}
	}
}

func TestServersOfAClusterTakeTurns(t *testing.T) {
	t.Parallel()
	lt.Slow(t)
	c := lt.NewCluster(t)
	var rigs []*rig
	for i, js := range c.JS {
		r := rigOn(t, js, 3)
		rigs = append(rigs, r)
		r.Holder, r.inbox, r.PageURL = fmt.Sprint(i), rigs[0].inbox, fmt.Sprint("http://server", i)
		r.start("")
	}
	writer, senders := rigs[0], map[string]bool{}
	for round := range 3 {
		state := fmt.Sprint("state", round)
		writer.apply(state, "down", "a")
		writer.expect("cause.opened " + state + " a")
		writer.apply(state, "", "a")
		sender := writer.expect("cause.resolved " + state + " a")[0].Data.Link[len("http://server"):][:1]
		for i, r := range rigs {
			lt.Eventually(t, "each server to know", func() bool { return senders[fmt.Sprint(i)] || r.n.List()[0].Sent == uint64(2*round+2) })
		}
		senders[sender] = true
		rigs[sender[0]-'0'].stop()
	}
	if len(senders) != 3 || len(writer.inbox.Attempts()) != 6 {
		t.Errorf("%v have sent %d", senders, len(writer.inbox.Attempts()))
	}
}

func TestARemovedReceiverIsForgotten(t *testing.T) {
	t.Parallel()
	lt.Slow(t)
	r := rigOn(t, lt.NewCluster(t).JS[0], 3)
	r.start("", receiver("kept", lt.NewInbox(t), ""))
	r.stop()
	r.apply("meanwhile", "down", "a")
	r.Receivers = r.Receivers[1:]
	n := lt.Must(Open(t.Context(), r.Parts))
	ctx, cancel := context.WithCancel(t.Context())
	var sweeping sync.WaitGroup
	sweeping.Go(func() { n.forgetRemoved(ctx, time.Millisecond) })
	isForgotten := func(name string) bool {
		return string(lt.Must(n.bucket.Get(t.Context(), memoryKey+name)).Value()) == forgotten
	}
	lt.Eventually(t, "it to be forgotten", func() bool { return isForgotten("ops") })
	cancel()
	sweeping.Wait()
	r.start("")
	r.settle()
	if d := r.n.List()[0].Deliveries; d != (api.Deliveries{}) || isForgotten("kept") {
		t.Errorf("%+v", d)
	}
}
