package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/pack"
	"jobledger/internal/payload"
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
	minion, all := r.query.Get("minion"), r.flag("all") || filter.JID != ""
	if len(filter.JID) > subjects.MaxID {
		r.fail("the JID is longer than the limit of %d bytes", subjects.MaxID)
	}
	if r.err != nil {
		return nil, r.err
	}
	ctx, cancel := s.interruptible(r.Context())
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

	messages := make(chan []byte)
	go func() {
		defer close(messages)
		for e, err := range s.log.Follow(ctx, filter) {
			if err != nil {
				return // the watcher reconnects, and is told why if that fails
			}
			if e.Kind == "" || e.Kind == subjects.Topology || !all && payload.IsLookup(pack.Text(payload.Fun(e.Data))) || minion != "" && !concerns(e, minion) {
				continue
			}
			doc, _ := pack.Marshal(api.HappeningOf(e)) // always encodes
			select {
			case messages <- append(pack.AppendJSON(fmt.Appendf(nil, "id: %d\ndata: ", e.Seq), doc), "\n\n"...):
			case <-ctx.Done():
			}
		}
	}()
	// The first id lets a watcher resume without a gap before it has seen an event.
	stream(ctx, r.w, fmt.Appendf(nil, "id: %d\n\n", filter.After), messages)
	return nil, nil
}

func concerns(e ledger.Event, minion string) bool {
	return e.Minion == minion || e.Kind != subjects.Return && slices.Contains(payload.Minions(e.Data), minion)
}

func stream(ctx context.Context, w http.ResponseWriter, message []byte, messages <-chan []byte) {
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
		if ctx.Err() != nil {
			return
		}
		if _, err := w.Write(message); err != nil || control.Flush() != nil {
			return
		}
		select {
		case message, more = <-messages:
		case <-time.After(keepAlive):
			message = []byte(":\n\n")
		}
	}
}
