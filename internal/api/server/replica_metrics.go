package server

import "github.com/prometheus/client_golang/prometheus"

// replicaMetrics name the NATS servers, which are known only as the ledger runs.
func replicaMetrics(m Maintenance) prometheus.CollectorFunc {
	return func(to chan<- prometheus.Metric) {
		flag := map[bool]float64{true: 1}
		for _, s := range m.Latest().NATS {
			gauge := func(name, help string, value float64) {
				desc := prometheus.NewDesc("ledger_replica_"+name, help, []string{"server"}, nil)
				if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, s.Name); err == nil {
					to <- metric
				}
			}
			gauge("current", "1 while a NATS server keeps up with all of the ledger's streams.", flag[s.Current])
			gauge("damaged", "1 while it lacks something that the others have.", flag[s.Damage != ""])
			gauge("healed_timestamp_seconds", "When it was last healed, or 0.", float64(max(s.Healed.Parse().Unix(), 0)))
		}
	}
}
