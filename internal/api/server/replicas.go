package server

import (
	"github.com/prometheus/client_golang/prometheus"

	"jobledger/internal/api"
)

// replicaMetrics name the NATS servers, which are known only as the ledger runs.
type replicaMetrics struct{ maintenance Maintenance }

var replicaGauges = []struct {
	desc  *prometheus.Desc
	value func(api.NATSServer) float64
}{
	{
		replicaDesc("current", "1 while a NATS server keeps up with all of the ledger's streams."),
		func(s api.NATSServer) float64 { return map[bool]float64{true: 1}[s.Current] },
	},
	{
		replicaDesc("damaged", "1 while it lacks something that the others have."),
		func(s api.NATSServer) float64 { return map[bool]float64{true: 1}[s.Damage != ""] },
	},
	{
		replicaDesc("healed_timestamp_seconds", "When it was last healed, or 0."),
		func(s api.NATSServer) float64 { return float64(max(s.Healed.Parse().Unix(), 0)) },
	},
}

func replicaDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("ledger_replica_"+name, help, []string{"server"}, nil)
}

func (replicaMetrics) Describe(to chan<- *prometheus.Desc) {
	for _, g := range replicaGauges {
		to <- g.desc
	}
}

func (m replicaMetrics) Collect(to chan<- prometheus.Metric) {
	for _, s := range m.maintenance.Latest().NATS {
		for _, g := range replicaGauges {
			if metric, err := prometheus.NewConstMetric(g.desc, prometheus.GaugeValue, g.value(s), s.Name); err == nil {
				to <- metric
			}
		}
	}
}
