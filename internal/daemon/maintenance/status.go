package maintenance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/fleet"
	"jobledger/internal/redact"
	"jobledger/internal/storage/datadir"
	"jobledger/ledger"
)

// Status returns how the ledger stands.
func (m *Maintainer) Status(ctx context.Context) (api.Status, error) {
	asked := time.Now()
	s, err := m.Log.Stats(ctx)
	if err != nil {
		return api.Status{}, err
	}
	doc := api.Status{
		Head: s.Head, LiveEvents: s.LiveEvents, LiveBytes: s.LiveBytes, Archived: s.Archived, Segments: s.Segments, SegmentBytes: s.SegmentBytes,
		Views: m.ViewStatus(), PublicKey: m.Signer.PublicKey, Lost: s.Lost, Damage: append([]string{}, s.Damage...),
	}
	doc.Replicas, doc.Current, doc.Leader, doc.Totals = s.Replicas, s.Current, s.Leader, m.totals.Load()
	doc.Server = m.describeSelf(asked, s.Clock)
	backedUp, err := m.Storage.BackedUp(ctx)
	if err != nil {
		return api.Status{}, err
	}
	doc.BackedUp = api.TimeOf(backedUp)
	for _, server := range s.Servers {
		doc.NATS = append(doc.NATS, m.describe(server))
	}
	masking := m.Views.Status().Masking
	doc.Redacting = masking.Unfinished
	if masking.Rules < redact.Version {
		doc.PredatesRules = masking.Through
	}
	doc.Checked = api.TimeOf(m.Checker.Checked())
	if err := m.Unwritable(); err != nil {
		doc.Full = err.Error()
	} else if full := m.full.Load(); full != nil && m.Room == nil {
		doc.Full = *full
	}
	if m.Differences != nil {
		doc.Differences = m.Differences()
	}
	if oldest := m.oldest.Load(); oldest != nil {
		doc.Oldest = api.TimeOf(*oldest)
	}
	note := func(what string) {
		if what != "" && !slices.Contains(doc.Damage, what) {
			doc.Damage = append(doc.Damage, what)
		}
	}
	note(m.Views.Divergence())
	if missed := m.missed.Load(); missed != nil {
		note(*missed)
	}
	if report := m.audited.Load(); report != nil && !report.OK {
		note("the last audit failed: " + report.Damage[0].Message)
	}
	m.latest.Store(&doc)
	return doc, nil
}

func (m *Maintainer) describeSelf(asked, natsClock time.Time) *api.Server {
	now := time.Now()
	doc := &api.Server{Version: api.Version, Time: api.TimeOf(now), NATSAhead: api.Ahead(asked, natsClock, now).Seconds()}
	for _, rule := range m.Retention {
		if !rule.Unchanged { // which the operator has written as a part of the next
			doc.RetentionRules++
		}
	}
	doc.DiskFree, doc.DiskSize, _ = datadir.Space(m.Dir) // 0 where the system cannot tell
	if m.Describe != nil {
		m.Describe(doc)
	}
	return doc
}

// remembered is how long a healing is shown: the disk that needed it may be failing.
const remembered = 7 * 24 * time.Hour

func (m *Maintainer) describe(s ledger.Server) api.NATSServer {
	doc := api.NATSServer{Name: s.Name}
	switch behind := m.Checker.Behind(s.Name); {
	case s.Offline:
		doc.Lag = "does not answer"
	case !s.Current:
		doc.Lag = "is behind in stream LEDGER"
	case behind != nil:
		doc.Lag = "is behind in stream " + strings.Join(behind, " and ")
	}
	doc.Current = doc.Lag == ""
	doc.Damage, doc.Steps = m.Checker.Damage(s.Name)
	if time.Since(s.Healed) < remembered {
		doc.Healed, doc.Loss = api.TimeOf(s.Healed), s.Loss
	}
	return doc
}

// Missed notes that a job lacked an event which the views remember. A reader of
// one job sees no hole, so the log cannot tell.
func (m *Maintainer) Missed(jid, what string) {
	m.missed.CompareAndSwap(nil, new(fmt.Sprintf("job %q: %s", jid, what)))
}

// Latest returns the status as it was last asked for, which is each second.
func (m *Maintainer) Latest() api.Status {
	if s := m.latest.Load(); s != nil {
		return *s
	}
	return api.Status{}
}

// totalsTime is how long the totals wait for the views.
const totalsTime = 2 * time.Second

// StatusWithTotals is [Maintainer.Status] with new totals, if the views are quick to catch up.
// That also holds them against the log, which shows one that ends too early.
func (m *Maintainer) StatusWithTotals(ctx context.Context) (api.Status, error) {
	limited, cancel := context.WithTimeout(ctx, totalsTime)
	defer cancel()
	if totals, err := (fleet.Standings{Store: m.Views, Now: time.Now(), SilentAfter: m.SilentAfter}).Totals(limited); err == nil {
		m.totals.Store(&totals)
	}
	return m.Status(ctx)
}

// ViewStatus says how far the views have come.
func (m *Maintainer) ViewStatus() api.Views {
	s := m.Views.Status()
	doc := api.Views{Position: s.Position, SetAside: s.SetAside}
	for _, v := range m.Views.Views() {
		doc.Each = append(doc.Each, api.View(v))
	}
	return doc
}
