package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"jobledger/internal/api"
	"jobledger/internal/keeper"
)

// No label takes a value that a caller chooses.
type metrics struct {
	registry *prometheus.Registry
	appends  *prometheus.CounterVec
	refused  *prometheus.CounterVec
	jids     prometheus.Counter
	requests *prometheus.HistogramVec
}

func newMetrics(k *keeper.Keeper) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	gauge := func(name, help string, value func() uint64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	gauge("ledger_view_position", "Sequence of the last event in the views.", func() uint64 { return k.Views.Status().Position })
	gauge("ledger_events_set_aside", "Events in the log that cannot be understood.", func() uint64 { return k.Views.Status().SetAside })
	gauge("ledger_damage", "Pieces of damage that ledger status lists.", func() uint64 { return uint64(len(k.Latest().Damage)) })
	gauge("ledger_events_lost", "Holes in the log.", func() uint64 { return k.Latest().Lost })
	gauge("ledger_live_events", "Events in the stream.", func() uint64 { return k.Latest().LiveEvents })
	gauge("ledger_live_bytes", "Bytes in the stream.", func() uint64 { return k.Latest().LiveBytes })
	gauge("ledger_archived_events", "Sequence of the last event in the archive.", func() uint64 { return k.Latest().Archived })
	gauge("ledger_segment_bytes", "Bytes in the archive's segments.", func() uint64 { return k.Latest().SegmentBytes })
	gauge("ledger_oldest_job_timestamp_seconds", "Time of the oldest job, or 0.", func() uint64 { return uint64(max(k.Latest().Oldest.Parse().Unix(), 0)) })
	return &metrics{
		registry: registry,
		appends: add.NewCounterVec(prometheus.CounterOpts{Name: "ledger_appends_total", Help: "Records accepted through the API."},
			[]string{"kind", "outcome"}),
		refused: add.NewCounterVec(prometheus.CounterOpts{Name: "ledger_appends_refused_total", Help: "Records that the API did not accept."},
			[]string{"reason"}),
		jids: add.NewCounter(prometheus.CounterOpts{Name: "ledger_jids_issued_total", Help: "JIDs issued through the API."}),
		requests: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ledger_http_request_duration_seconds", Help: "Time to answer a request.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
		}, []string{"route", "code"}),
	}
}

func (m *metrics) refuse(err error) { m.refused.WithLabelValues(string(api.ErrorOf(err).Kind)).Inc() }

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) instrument(route string, h http.Handler) http.Handler {
	return promhttp.InstrumentHandlerDuration(m.requests.MustCurryWith(prometheus.Labels{"route": route}), h)
}
