package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/pause"
	"jobledger/internal/readiness"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
)

const retry = 100 * time.Millisecond

// catchUp tracks each view until it holds the log as it was at the start. All
// are registered before it returns, since an empty map is satisfied. Every view
// is essential, so none has a limit on its retries.
func (s *Server) catchUp(views []projections.View) {
	s.catching = readiness.NewMap[uint64](-1)
	for _, view := range views {
		tracker := s.catching.Get(view.Name)
		go func() {
			head, err := s.log.Head(s.life)
			for err != nil && pause.For(s.life, retry) {
				head, err = s.log.Head(s.life)
			}
			tracker.Expect(head)
			tracker.ExpectationsDone()
			for s.life.Err() == nil {
				if s.views.Read(s.life, view, func(*projections.Rows) {}) == nil {
					tracker.Observe(head)
					return
				}
				pause.For(s.life, retry)
			}
		}()
	}
}

func (s *Server) healthz(*request) (any, error) { return api.Health{Status: "ok"}, nil }

// readyz latches with its trackers: later lag is only a metric. So is an outage of a
// cluster, which no other server would escape. The disk of an embedded ledger counts.
func (s *Server) readyz(*request) (any, error) {
	if s.life.Err() != nil {
		return nil, errStopping
	}
	if err := s.maintenance.Unwritable(); err != nil {
		return nil, &api.Error{Kind: api.Unavailable, Message: err.Error()}
	}
	waiting := s.catching.Waiting()
	views := s.maintenance.ViewStatus().Each
	if len(waiting) == 0 {
		return api.Health{Status: "ready", Views: views}, nil
	}
	var progress []string
	for _, v := range views {
		if slices.Contains(waiting, v.Name) {
			progress = append(progress, fmt.Sprintf("%s at event %d", v.Name, v.Position))
		}
	}
	return nil, &api.Error{Kind: api.Unavailable, Waiting: waiting, Views: views, Message: "waiting for the views: " + strings.Join(progress, ", ")}
}

// CloseJobs declares silent minions missing, until the server stops. Silence
// counts only from when the job view had caught up, and anew after each outage.
func (s *Server) CloseJobs() {
	tick := min(time.Second, max(s.timeouts.Silence/4, 10*time.Millisecond))
	// A longer gap between sweeps shows that the server was not there to record
	// returns: it was suspended, or its log or views were.
	outage := tick + min(4*time.Second, max(s.timeouts.Silence/2, time.Second/2))
	var since, last time.Time
	for pause.For(s.life, tick) {
		if !s.catching.Get(job.View.Name).Satisfied() {
			continue
		}
		// Without its monotonic reading, a time also shows a host that slept.
		now := time.Now().Round(0)
		if gap := now.Sub(last); gap > outage || gap < 0 {
			since = now
		}
		last = now
		if err := s.timeouts.Sweep(s.life, since, now); err != nil && s.life.Err() == nil {
			last = time.Time{}
			if s.outage() == nil && !errors.Is(err, ledger.ErrFull) {
				s.logger.Warn("cannot look for silent minions", "error", err)
			}
		}
	}
}
