package server

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"jobledger/internal/api"
	"jobledger/jid"
	"jobledger/ledger"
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

func newMetrics(maintenance Maintenance, jids *jid.Allocator) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), statusGauges(maintenance))
	add := promauto.With(registry)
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
		s.spools.refreshLosses(r.Context(), s.views)
		ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		_, _ = s.maintenance.StatusWithTotals(ctx)
	}
	_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(r.limits.strideTime))
	promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{}).ServeHTTP(r.w, r.Request)
	return nil, nil
}
