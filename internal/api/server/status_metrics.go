package server

import (
	"cmp"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"jobledger/internal/api"
	"jobledger/internal/result"
	"jobledger/internal/storage/datadir"
)

var flag = map[bool]float64{true: 1}

func timestamp(t api.Time) float64 { return float64(max(t.Parse().Unix(), 0)) }

// statusGauges exports what `ledger status` says of the log, the views and the NATS servers.
func statusGauges(m Maintenance) prometheus.CollectorFunc {
	return func(to chan<- prometheus.Metric) {
		labelled := func(name, help string, labels prometheus.Labels, value float64) {
			if metric, err := prometheus.NewConstMetric(prometheus.NewDesc("ledger_"+name, help, nil, labels), prometheus.GaugeValue, value); err == nil {
				to <- metric
			}
		}
		gauge := func(name, help string, value float64) { labelled(name, help, nil, value) }

		s, answers, unwritable := m.Latest(), m.Outage() == nil, m.Unwritable()
		s.Views = m.ViewStatus()
		gauge("log_available", "1, or 0 while NATS has no majority that this server can reach, or the embedded ledger's disk refuses writes.", flag[answers && unwritable == nil])
		// The latest status is old if the disk keeps NATS from starting.
		gauge("disk_full", "1 while this server refuses writes for want of room, or because its disk does.", flag[s.Full != "" || unwritable != nil])
		refusal, refused := errors.AsType[*datadir.Refusal](unwritable)
		for _, cause := range datadir.Causes {
			labelled("disk_refusing", "1 while the embedded ledger's disk takes no writes, for this cause.", prometheus.Labels{"cause": string(cause)}, flag[refused && refusal.Cause == cause])
		}
		gauge("replicas", "Copies that the log should have.", float64(s.Replicas))
		gauge("replicas_current", "Copies that are known to keep up.", float64(s.Current)*flag[answers])
		gauge("server_differences", "Settings in which other running servers differ from this one.", float64(len(s.Differences)))
		gauge("view_position", "Sequence of the last event in the views.", float64(s.Views.Position))
		gauge("view_lag_events", "Events that the views have yet to fold.", float64(s.Lag()))
		gauge("events_set_aside", "Events in the log that cannot be understood.", float64(s.Views.SetAside))
		gauge("damage", "Pieces of damage that ledger status lists.", float64(len(s.Damage)))
		gauge("events_lost", "Holes in the log.", float64(s.Lost))
		gauge("checked_timestamp_seconds", "Time since which the background check has read everything, or 0.", timestamp(s.Checked))
		gauge("live_events", "Events in the stream.", float64(s.LiveEvents))
		gauge("live_bytes", "Bytes in the stream.", float64(s.LiveBytes))
		gauge("archived_events", "Sequence of the last event in the archive.", float64(s.Archived))
		gauge("segment_bytes", "Bytes in the archive's segments.", float64(s.SegmentBytes))
		gauge("oldest_job_timestamp_seconds", "Time of the oldest job, or 0.", timestamp(s.Oldest))

		totals := cmp.Or(s.Totals, &api.Totals{})
		gauge("minions", "Minions that any job has named, less the retired.", float64(totals.Minions))
		gauge("minions_failing", "Those on which a state is failing.", float64(totals.Failing))
		gauge("minions_drifted", "Those on which a test run has found a state that would change.", float64(totals.Drifted))
		gauge("minions_missing", "Those that have left a job unanswered since they were last seen.", float64(totals.Missing))
		gauge("minions_silent", "Those that have not answered within --silent-after.", float64(totals.Silent))
		for _, status := range result.Statuses {
			labelled("jobs", "Jobs in the ledger.", prometheus.Labels{"status": string(status)}, float64(totals.Jobs[status]))
		}
		for _, verdict := range result.WorstFirst {
			labelled("returns", "Minions' parts in those jobs.", prometheus.Labels{"verdict": string(verdict)}, float64(totals.Verdicts[verdict]))
		}

		for _, n := range s.NATS {
			server := prometheus.Labels{"server": n.Name}
			labelled("replica_current", "1 while a NATS server keeps up with all of the ledger's streams.", server, flag[n.Current])
			labelled("replica_damaged", "1 while it lacks something that the others have.", server, flag[n.Damage != ""])
			labelled("replica_healed_timestamp_seconds", "When it was last healed, or 0.", server, timestamp(n.Healed))
		}
	}
}
