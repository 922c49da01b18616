package server

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
)

func (s *Server) listReceivers(r *request) (any, error) {
	return pageOf(r, s.notifier.List(), nil, itself)
}

func (s *Server) testReceiver(ctx context.Context, r *request) (any, error) {
	return s.notifier.Test(ctx, r.path("name"))
}

// collectReceivers exports what `ledger notify list` says. All servers of a cluster have the same numbers.
func (s *Server) collectReceivers(to chan<- prometheus.Metric) {
	for _, r := range s.notifier.List() {
		export := func(name, help string, kind prometheus.ValueType, value float64) {
			to <- prometheus.MustNewConstMetric(prometheus.NewDesc("ledger_notify_"+name, help, []string{"receiver"}, nil), kind, value, r.Name)
		}
		export("backlog", "Messages that wait for a receiver.", prometheus.GaugeValue, float64(r.Backlog))
		export("failing", "1 from a failed attempt until the next success.", prometheus.GaugeValue, flag[r.Failing])
		export("warning", "1 while ledger notify list has a warning for it.", prometheus.GaugeValue, flag[r.Warning != ""])
		export("last_success_timestamp_seconds", "When it last took a message, or 0.", prometheus.GaugeValue, timestamp(r.LastSuccess))
		export("last_failure_timestamp_seconds", "When an attempt last failed, or 0.", prometheus.GaugeValue, timestamp(r.LastFailure))
		export("sent_total", "Messages that it has taken.", prometheus.CounterValue, float64(r.Sent))
		export("failures_total", "Attempts that have failed.", prometheus.CounterValue, float64(r.Failures))
		export("dropped_total", "Messages that it will never get.", prometheus.CounterValue, float64(r.Dropped))
	}
}
