package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"jobledger/internal/api"
	"jobledger/projections"
)

// No label takes a value that a caller chooses.
type metrics struct {
	registry *prometheus.Registry
	appends  *prometheus.CounterVec
	refused  *prometheus.CounterVec
	jids     prometheus.Counter
	requests *prometheus.HistogramVec
}

func newMetrics(views *projections.Store) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "ledger_view_position", Help: "Sequence of the last event in the views."},
		func() float64 { return float64(views.Status().Position) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "ledger_events_set_aside", Help: "Events in the log that cannot be understood."},
		func() float64 { return float64(views.Status().SetAside) })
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
