package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"jobledger/internal/api"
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
// id. Every watcher pulls from the log at its own pace, so it holds up nobody.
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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	head, err := s.log.Head(ctx)
	switch {
	case err != nil:
		return nil, err
	case filter.After > head:
		return nil, invalid("cannot resume after event %d: the log ends at %d", filter.After, head)
	case resume == "" && filter.JID == "":
		filter.After = head
	}

	messages := make(chan message)
	go func() {
		defer close(messages)
		for e, err := range s.log.Follow(ctx, filter) {
			if err != nil {
				return // the watcher reconnects, and is told why if that fails
			}
			e.Record = e.Decoded()
			if !e.Kind.OfJob() && !e.Kind.Removes() || !all && result.IsLookup(e.Payload().Function()) || minion != "" && !concerns(e, minion) {
				continue
			}
			doc, hidden := r.scope.Narrow(happeningOf(e))
			if hidden != nil {
				continue
			}
			m, err := s.messageOf(ctx, e, doc)
			if err != nil {
				return
			}
			select {
			case messages <- m:
			case <-ctx.Done():
				m.release()
			}
		}
	}()
	// The first id lets a watcher resume without a gap before it has seen an event.
	stream(ctx, r.w, message{fmt.Appendf(nil, "id: %d\n\n", filter.After), func() {}}, messages)
	return nil, nil
}

// A message is a server-sent event, with the memory that it holds.
type message struct {
	text    []byte
	release func()
}

func (s *Server) messageOf(ctx context.Context, e ledger.Event, happening any) (m message, err error) {
	m.release = func() {}
	if len(e.Data) > budget.Small {
		if m.release, err = s.limits.answers.Take(ctx, int64(len(e.Data))); err != nil {
			return m, err
		}
	}
	doc, _ := msgpack.Marshal(happening) // always encodes
	m.text = append(msgpack.AppendJSON(fmt.Appendf(nil, "id: %d\ndata: ", e.Seq), doc), "\n\n"...)
	return m, nil
}

func concerns(e ledger.Event, minion string) bool {
	return e.Minion == minion || e.Kind != subjects.Return && slices.Contains(e.Payload().Minions(), minion)
}

func stream(ctx context.Context, w http.ResponseWriter, next message, messages <-chan message) {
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
	defer func() {
		if !release() {
			<-interrupted
		}
	}()

	for more := true; more; {
		_ = control.SetWriteDeadline(time.Now().Add(watcherPatience))
		err := ctx.Err()
		if err == nil {
			_, err = w.Write(next.text)
		}
		next.release()
		if err != nil || control.Flush() != nil {
			return
		}
		select {
		case next, more = <-messages:
		case <-time.After(keepAlive):
			next = message{[]byte(":\n\n"), func() {}}
		}
	}
}
