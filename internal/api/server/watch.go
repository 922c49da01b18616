package server

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/api/scope"
	"jobledger/internal/budget"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/subjects"
)

const (
	// A watcher that reads nothing for this long is dropped, and can resume.
	watcherPatience = time.Minute
	keepAlive       = 15 * time.Second
)

// watch sends job events as server-sent events, each with its sequence as its
// id. Every watcher goes at its own pace, so it holds up nobody.
func (s *Server) watch(r *request) (any, error) {
	resume := cmp.Or(r.Header.Get("Last-Event-ID"), r.query.Get("after"))
	filter := ledger.Filter{JID: r.query.Get("jid"), After: r.sequence("after", resume)}
	minion, all := r.query.Get("minion"), r.params.all || filter.JID != ""
	if len(filter.JID) > subjects.MaxID {
		r.fail("the JID is longer than the limit of %d bytes", subjects.MaxID)
	}
	if r.err != nil {
		return nil, r.err
	}
	ctx, err := s.beginLongPoll(r)
	if err != nil {
		return nil, err
	}
	head, err := s.log.Head(ctx)
	switch {
	case err != nil:
		return nil, err
	case filter.After > head:
		return nil, invalid("cannot resume after event %d: the log ends at %d", filter.After, head)
	case resume == "" && filter.JID == "":
		filter.After = head
	}

	w := &watcher{feeds: s.feeds, jid: filter.JID, after: filter.After, live: head, since: time.Now()}
	defer w.leave()
	out, end := beginStream(ctx, r.w)
	defer end()
	// The first id lets a watcher resume without a gap before it has seen an event.
	err = out.send(fmt.Appendf(nil, "id: %d\n\n", filter.After))
	for idle := time.NewTimer(keepAlive); err == nil; {
		var n *notice
		// After a failure the watcher reconnects, and is told why if that fails.
		if n, err = w.next(ctx, idle.C); err != nil {
			break
		}
		switch {
		case n == nil:
			err = out.send([]byte(":\n\n"))
		case !n.Kind.OfJob() && !n.Kind.Removes(), !all && result.IsLookup(n.Payload().Function()), minion != "" && !concerns(n.Event, minion), !r.scope.SeesEvent(n.Record):
			continue
		default:
			err = s.tell(ctx, out, r.scope, n)
		}
		idle.Reset(keepAlive)
	}
	return nil, nil
}

// A notice is an event for watchers. All who get it share the work of judging and encoding it.
type notice struct {
	ledger.Event
	happening func() api.Happening
	text      func() []byte
}

func noticeOf(e ledger.Event, share *watchShare) *notice {
	n := &notice{Event: e}
	n.Record = e.Decoded()
	n.happening = sync.OnceValue(func() api.Happening {
		defer share.spendSince(time.Now())
		return happeningOf(n.Event)
	})
	n.text = sync.OnceValue(func() []byte {
		h := n.happening()
		defer share.spendSince(time.Now())
		text := bytes.NewBuffer(make([]byte, 0, len(e.Data)*5/4+1024))
		_ = writeHappening(text, h) // to memory
		return text.Bytes()
	})
	return n
}

func writeHappening(to io.Writer, h api.Happening) error {
	data := h.Data
	h.Data = nil
	frame, _ := msgpack.Marshal(h) // always encodes
	w := msgpack.Writer{To: to, JSON: true}
	_, w.Err = fmt.Fprintf(to, "id: %d\ndata: ", h.Seq)
	w.Replacing(frame, "data", func() { w.Value(data) })
	if w.Err == nil {
		_, w.Err = io.WriteString(to, "\n\n")
	}
	return w.Err
}

// tell sends a notice, or as much of it as a scope sees.
func (s *Server) tell(ctx context.Context, out eventStream, sc *scope.Scope, n *notice) error {
	share, large := s.feeds.share, len(n.Data) > budget.Small
	if err := share.await(ctx); err != nil {
		return err
	}
	share.spendOnSending(len(n.Data))
	if sc == nil && !large {
		return out.send(n.text())
	}
	if large { // the watcher may hold it after its feed has let go
		release, err := s.limits.answers.Take(ctx, int64(len(n.Data)))
		if err != nil {
			return err
		}
		defer release()
	}
	share.spendOnEncoding(len(n.Data))
	doc, hidden := sc.Narrow(n.happening())
	if hidden != nil {
		return nil
	}
	buffer := bufio.NewWriterSize(out, min(2*len(n.Data)+1024, stride))
	if err := cmp.Or(writeHappening(buffer, doc.(api.Happening)), buffer.Flush()); err != nil {
		return err
	}
	return out.control.Flush()
}

func concerns(e ledger.Event, minion string) bool {
	return e.Minion == minion || e.Kind != subjects.Return && slices.Contains(e.Payload().Minions(), minion)
}

// An eventStream is the body of a stream of server-sent events.
type eventStream struct {
	ctx     context.Context
	w       http.ResponseWriter
	control *http.ResponseController
}

func beginStream(ctx context.Context, w http.ResponseWriter) (_ eventStream, end func()) {
	w.Header().Set("Content-Type", api.Stream)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Connection", "close") // it is left with a deadline
	control := http.NewResponseController(w)
	// A watcher that has stopped reading must not delay a shutdown either.
	interrupted := make(chan struct{})
	release := context.AfterFunc(ctx, func() {
		_ = control.SetWriteDeadline(time.Now())
		close(interrupted)
	})
	return eventStream{ctx, w, control}, func() {
		if !release() {
			<-interrupted
		}
	}
}

func (s eventStream) Write(b []byte) (int, error) {
	_ = s.control.SetWriteDeadline(time.Now().Add(watcherPatience))
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.w.Write(b)
}

func (s eventStream) send(text []byte) error {
	if _, err := s.Write(text); err != nil {
		return err
	}
	return s.control.Flush()
}
