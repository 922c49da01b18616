package server

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"jobledger/internal/api"
	"jobledger/ledger"
	"jobledger/projections"
)

// position reads the parameter at, a sequence or a time.
func (s *Server) position(r *request) (api.Position, error) {
	seq, err := strconv.ParseUint(r.query.Get("at"), 10, 63)
	if err != nil {
		at := r.time("at")
		if r.err != nil {
			return api.Position{}, r.err
		}
		seq, err := s.seqAt(r.Context(), at)
		return api.Position{Seq: seq, Time: api.TimeOf(at)}, err
	}
	switch head, err := s.log.Head(r.Context()); {
	case err != nil || seq == 0:
		return api.Position{}, err
	case seq > head:
		return api.Position{}, invalid("there is no event %d yet: the log ends at %d", seq, head)
	}
	e, err := s.log.Event(r.Context(), seq)
	return api.Position{Seq: seq, Time: api.TimeOf(e.Recorded)}, err
}

// seqAt returns the last event that was recorded by a time. Times are printed in whole seconds, so such
// a time includes its second, and the events that occurred in it and were recorded a moment later.
func (s *Server) seqAt(ctx context.Context, at time.Time) (uint64, error) {
	if at.Nanosecond() != 0 {
		return s.log.SeqAt(ctx, at)
	}
	end := at.Add(time.Second - 1)
	seq, err := s.log.SeqAt(ctx, end)
	if err != nil {
		return 0, err
	}
	for e, err := range s.log.Read(ctx, ledger.Filter{After: seq, Through: seq + api.MaxBatch}) {
		if err != nil || e.Recorded.Sub(end) > time.Second {
			return seq, err
		} else if e.Occurred.Truncate(time.Second).Equal(at) {
			seq = e.Seq
		}
	}
	return seq, nil
}

func (s *Server) getPosition(r *request) (any, error) {
	if !r.query.Has("at") {
		return nil, invalid("name a time or a sequence with at=")
	}
	return s.position(r)
}

// withPast adapts a handler that reads the views, so that it sees them as they were at the parameter at.
func (s *Server) withPast(fn func(*request) (any, error)) func(*request) (any, error) {
	return s.cancelOnStop(func(ctx context.Context, r *request) (any, error) {
		if !r.query.Has("at") {
			return fn(r)
		}
		defer func(present *http.Request) { r.Request = present }(r.Request)
		r.Request = r.WithContext(ctx)
		at, err := s.position(r)
		if err != nil {
			return nil, err
		}
		r.Request, r.then = r.WithContext(projections.AsOf(ctx, at.Seq)), at.Time.Parse()
		return fn(r)
	})
}
