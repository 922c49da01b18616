package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"jobledger/internal/api"
	"jobledger/internal/auth"
	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/subjects"
)

// These routes take what Salt's hosts say of their spools.

func (s *Server) appendGap(r *request) (any, error) {
	doc, err := r.document()
	if err != nil {
		return nil, err
	} else if msgpack.KindOf(doc) != msgpack.Map {
		return nil, invalid("a gap must be a map with id, master, cause, count, from and until")
	}
	record := ledger.Record{
		Origin: "api", Master: msgpack.Text(msgpack.Get(doc, "master")),
		Data: msgpack.Only(doc, "minion", "cause", "count", "from", "until", "jids"),
	}
	if r.caller.Role == auth.Minion && msgpack.Text(msgpack.Get(doc, "minion")) != r.caller.Minion {
		return nil, r.forbid("tells only of the gaps of %q", r.caller.Minion)
	}
	receipt, err := s.log.AppendGap(context.WithoutCancel(r.Context()), msgpack.Text(msgpack.Get(doc, "id")), record)
	s.maintenance.Appended(err)
	return api.Receipt{Seq: receipt.Seq, Outcome: receipt.Outcome}, err
}

// reportBacklog writes nothing to the log, so it works while that is full.
func (s *Server) reportBacklog(r *request) (any, error) {
	const example = `{"master": "salt", "records": 2, "bytes": 8192, "max_bytes": 1073741824}`
	var backlog api.Backlog
	if err := r.into(&backlog, example); err != nil {
		return nil, err
	}
	switch {
	case backlog.Master == "" || min(backlog.Records, backlog.Bytes, backlog.MaxBytes) < 0:
		return nil, invalid("the body must be such as %s", example)
	case len(backlog.Master) > subjects.MaxID:
		return nil, fmt.Errorf("%w: the master id has %d bytes and the limit is %d", ledger.ErrLimit, len(backlog.Master), subjects.MaxID)
	}
	return backlog, s.spools.report(backlog)
}

const (
	// A master reports each minute, to one server. Its last word to another must not stay.
	backlogLife = 5 * time.Minute
	// maxMasters bounds the series, since writers choose the label.
	maxMasters = 1000
	// lossesTime is how long a scrape waits for the views.
	lossesTime = time.Second
)

var (
	backlogRecords = spoolDesc("backlog_records", "Records that wait in a master's spool.")
	backlogBytes   = spoolDesc("backlog_bytes", "Bytes that they take.")
	backlogLimit   = spoolDesc("max_bytes", "Bytes from which the spool drops records.")
	lostRecords    = spoolDesc("lost_records_total", "Records that spools have lost, by the gaps in the log.", "cause")
	lastGap        = spoolDesc("last_gap_timestamp_seconds", "When the latest such gap was recorded.", "cause")
)

func spoolDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("ledger_spool_"+name, help, append([]string{"master"}, labels...), nil)
}

// spoolMetrics exports the backlogs that masters report, and the gaps in the log.
type spoolMetrics struct {
	mu       sync.Mutex
	backlogs map[string]reportedBacklog
	losses   []job.Loss // as the views last gave them
}

type reportedBacklog struct {
	api.Backlog
	at time.Time
}

func (m *spoolMetrics) report(b api.Backlog) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forgetOld()
	if _, known := m.backlogs[b.Master]; !known && len(m.backlogs) >= maxMasters {
		return fmt.Errorf("%w: more masters report a backlog than the limit of %d", ledger.ErrLimit, maxMasters)
	}
	m.backlogs[b.Master] = reportedBacklog{b, time.Now()}
	return nil
}

func (m *spoolMetrics) forgetOld() {
	maps.DeleteFunc(m.backlogs, func(_ string, b reportedBacklog) bool { return time.Since(b.at) > backlogLife })
}

func (m *spoolMetrics) refreshLosses(ctx context.Context, views *projections.Store) {
	ctx, cancel := context.WithTimeout(ctx, lossesTime)
	defer cancel()
	losses, err := job.Losses(ctx, views)
	if err != nil {
		return
	}
	slices.SortStableFunc(losses, func(a, b job.Loss) int { return b.Latest.Compare(a.Latest) })
	m.mu.Lock()
	defer m.mu.Unlock()
	m.losses = losses[:min(len(losses), maxMasters)]
}

func (m *spoolMetrics) collect(to chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forgetOld()
	for _, b := range m.backlogs {
		for desc, value := range map[*prometheus.Desc]int64{backlogRecords: b.Records, backlogBytes: b.Bytes, backlogLimit: b.MaxBytes} {
			to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), masterLabel(b.Master))
		}
	}
	for _, l := range m.losses {
		to <- prometheus.MustNewConstMetric(lostRecords, prometheus.CounterValue, float64(l.Records), masterLabel(l.Master), l.Cause)
		to <- prometheus.MustNewConstMetric(lastGap, prometheus.GaugeValue, float64(l.Latest.Unix()), masterLabel(l.Master), l.Cause)
	}
}

// masterLabel escapes an id, which may be any bytes, and keeps different ids apart.
func masterLabel(id string) string {
	quoted := strconv.Quote(id)
	return quoted[1 : len(quoted)-1]
}
