package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"jobledger/internal/api"
	"jobledger/internal/storage/datadir"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/subjects"
)

// No label takes a value that a caller chooses.
type metrics struct {
	registry *prometheus.Registry
	started  time.Time
	appends  *prometheus.CounterVec
	latency  prometheus.Histogram
	refused  *prometheus.CounterVec
	jids     prometheus.Counter
	requests *prometheus.HistogramVec
}

func newMetrics(k Maintenance, jids *jid.Allocator) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), replicaMetrics(k))
	add := promauto.With(registry)
	addGauges(add, k)
	add.NewCounterFunc(prometheus.CounterOpts{Name: "ledger_jid_swaps_total", Help: "Swaps of the JID counter that this server has won."}, func() float64 {
		won, _ := jids.Swaps()
		return float64(won)
	})
	add.NewCounterFunc(prometheus.CounterOpts{Name: "ledger_jid_retries_total", Help: "Swaps that it has had to repeat."}, func() float64 {
		_, repeated := jids.Swaps()
		return float64(repeated)
	})
	buckets := prometheus.ExponentialBuckets(0.00025, 4, 9)
	m := &metrics{
		registry: registry, started: time.Now(),
		appends: add.NewCounterVec(prometheus.CounterOpts{Name: "ledger_appends_total", Help: "Records accepted through the API."},
			[]string{"kind", "outcome"}),
		latency: add.NewHistogram(prometheus.HistogramOpts{Name: "ledger_append_duration_seconds", Help: "Time to store such a record.", Buckets: buckets}),
		refused: add.NewCounterVec(prometheus.CounterOpts{Name: "ledger_appends_refused_total", Help: "Records that the API did not accept."},
			[]string{"reason"}),
		jids: add.NewCounter(prometheus.CounterOpts{Name: "ledger_jids_issued_total", Help: "JIDs issued through the API."}),
		requests: add.NewHistogramVec(prometheus.HistogramOpts{Name: "ledger_http_request_duration_seconds", Help: "Time to answer a request.", Buckets: buckets},
			[]string{"route", "code"}),
	}
	// A counter that appears with its first count shows no increase.
	for _, kind := range []subjects.Kind{subjects.Publish, subjects.Return} {
		for _, outcome := range []ledger.Outcome{ledger.Stored, ledger.Duplicate, ledger.Conflict} {
			m.appends.WithLabelValues(string(kind), string(outcome))
		}
	}
	for _, reason := range []api.Kind{api.Invalid, api.Limit, api.Forbidden, api.Overloaded, api.Full, api.Unavailable} {
		m.refused.WithLabelValues(string(reason))
	}
	return m
}

// addGauges adds what `ledger status` says of the log and the views.
func addGauges(add promauto.Factory, k Maintenance) {
	gauge := func(name, help string, labels prometheus.Labels, value func(api.Status, api.Totals) float64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: "ledger_" + name, Help: help, ConstLabels: labels}, func() float64 {
			status := k.Latest()
			status.Views = k.ViewStatus()
			if status.Totals == nil {
				return value(status, api.Totals{})
			}
			return value(status, *status.Totals)
		})
	}
	ofLog := func(name, help string, value func(api.Status) uint64) {
		gauge(name, help, nil, func(s api.Status, _ api.Totals) float64 { return float64(value(s)) })
	}
	ofCensus := func(name, help string, labels prometheus.Labels, value func(api.Totals) int) {
		gauge(name, help, labels, func(_ api.Status, c api.Totals) float64 { return float64(value(c)) })
	}
	flag := map[bool]uint64{true: 1}
	ofLog("log_available", "1, or 0 while NATS has no majority that this server can reach, or the embedded ledger's disk refuses writes.", func(api.Status) uint64 {
		return flag[k.Outage() == nil && k.Unwritable() == nil]
	})
	// The latest status is old if the disk keeps NATS from starting.
	ofLog("disk_full", "1 while this server refuses writes for want of room, or because its disk does.", func(s api.Status) uint64 {
		return flag[s.Full != "" || k.Unwritable() != nil]
	})
	for _, cause := range datadir.Causes {
		gauge("disk_refusing", "1 while the embedded ledger's disk takes no writes, for this cause.", prometheus.Labels{"cause": string(cause)}, func(api.Status, api.Totals) float64 {
			refusal, refused := errors.AsType[*datadir.Refusal](k.Unwritable())
			return float64(flag[refused && refusal.Cause == cause])
		})
	}
	ofLog("replicas", "Copies that the log should have.", func(s api.Status) uint64 { return uint64(s.Replicas) })
	ofLog("replicas_current", "Copies that are known to keep up.", func(s api.Status) uint64 { return uint64(s.Current) * flag[k.Outage() == nil] })
	ofLog("server_differences", "Settings in which other running servers differ from this one.", func(s api.Status) uint64 { return uint64(len(s.Differences)) })
	ofLog("view_position", "Sequence of the last event in the views.", func(s api.Status) uint64 { return s.Views.Position })
	ofLog("view_lag_events", "Events that the views have yet to fold.", api.Status.Lag)
	ofLog("events_set_aside", "Events in the log that cannot be understood.", func(s api.Status) uint64 { return s.Views.SetAside })
	ofLog("damage", "Pieces of damage that ledger status lists.", func(s api.Status) uint64 { return uint64(len(s.Damage)) })
	ofLog("events_lost", "Holes in the log.", func(s api.Status) uint64 { return s.Lost })
	ofLog("checked_timestamp_seconds", "Time since which the background check has read everything, or 0.", func(s api.Status) uint64 { return uint64(max(s.Checked.Parse().Unix(), 0)) })
	ofLog("live_events", "Events in the stream.", func(s api.Status) uint64 { return s.LiveEvents })
	ofLog("live_bytes", "Bytes in the stream.", func(s api.Status) uint64 { return s.LiveBytes })
	ofLog("archived_events", "Sequence of the last event in the archive.", func(s api.Status) uint64 { return s.Archived })
	ofLog("segment_bytes", "Bytes in the archive's segments.", func(s api.Status) uint64 { return s.SegmentBytes })
	ofLog("oldest_job_timestamp_seconds", "Time of the oldest job, or 0.", func(s api.Status) uint64 { return uint64(max(s.Oldest.Parse().Unix(), 0)) })
	ofCensus("minions", "Minions that any job has named.", nil, func(c api.Totals) int { return c.Minions })
	ofCensus("minions_failing", "Those whose latest state run failed.", nil, func(c api.Totals) int { return c.Failing })
	ofCensus("minions_silent", "Those that have not answered within --silent-after.", nil, func(c api.Totals) int { return c.Silent })
	for _, status := range everyStatus {
		ofCensus("jobs", "Jobs in the ledger.", prometheus.Labels{"status": string(status)}, func(c api.Totals) int { return c.Jobs[status] })
	}
	for _, verdict := range everyVerdict {
		ofCensus("returns", "Minions' parts in those jobs.", prometheus.Labels{"verdict": string(verdict)}, func(c api.Totals) int { return c.Verdicts[verdict] })
	}
}

var (
	everyStatus  = []job.Status{job.StatusRunning, job.StatusFailed, job.StatusIncomplete, job.StatusOK}
	everyVerdict = []job.Verdict{job.Pending, job.OK, job.Changed, job.Drifted, job.Failed, job.Missing}
)

func (m *metrics) accept(kind subjects.Kind, outcome ledger.Outcome, took time.Duration) {
	m.appends.WithLabelValues(string(kind), string(outcome)).Inc()
	m.latency.Observe(took.Seconds())
}

func (m *metrics) refuse(err error) { m.refused.WithLabelValues(string(api.ErrorOf(err).Kind)).Inc() }

// activity reads the counters, so that a person and Prometheus are told the same.
func (m *metrics) activity() *api.Activity {
	a := &api.Activity{Since: api.TimeOf(m.started)}
	counters := map[string]*uint64{"ledger_appends_refused_total": &a.Refused, "ledger_jid_swaps_total": &a.JIDSwaps, "ledger_jid_retries_total": &a.JIDRetries}
	outcomes := map[string]*uint64{string(ledger.Duplicate): &a.Duplicates, string(ledger.Conflict): &a.Conflicts}
	families, _ := m.registry.Gather() // one that fails is left out
	for _, family := range families {
		for _, series := range family.GetMetric() {
			into := counters[family.GetName()]
			if h := series.GetHistogram(); family.GetName() == "ledger_append_duration_seconds" && h.GetSampleCount() > 0 {
				a.Appends, a.MeanMillis = h.GetSampleCount(), 1000*h.GetSampleSum()/float64(h.GetSampleCount())
			} else if family.GetName() == "ledger_appends_total" {
				into = outcomes[series.GetLabel()[1].GetValue()]
			}
			if into != nil {
				*into += uint64(series.GetCounter().GetValue())
			}
		}
	}
	a.PerSecond = float64(a.Appends) / time.Since(m.started).Seconds()
	return a
}

// ofOutage are the metrics that tell no more than a refusal does.
var ofOutage = []string{"ledger_log_available", "ledger_disk_full", "ledger_disk_refusing"}

// getMetrics gives the gauges as they last were, if the log does not answer soon. A token
// that cannot be checked may have been revoked, and gets only those of the outage.
func (s *Server) getMetrics(r *request) (any, error) {
	var gatherer prometheus.Gatherer = s.metrics.registry
	if r.unchecked {
		gatherer = prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
			families, err := s.metrics.registry.Gather()
			return slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return !slices.Contains(ofOutage, f.GetName()) }), err
		})
	} else if s.outage() == nil {
		ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		_, _ = s.maintenance.StatusWithTotals(ctx)
	}
	_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(r.limits.strideTime))
	promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{}).ServeHTTP(r.w, r.Request)
	return nil, nil
}
