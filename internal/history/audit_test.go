package history_test

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"jobledger/embedded"
	"jobledger/internal/history"
	"jobledger/internal/source/saltimport"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/load"
	"jobledger/projections/states"
	"jobledger/subjects"
)

// Folding a removal must leave the rows that folding its stubs does. A real
// master's events have probes, an orchestration, conflicts and missing minions.
func TestRemovalsLeaveTheRowsOfTheirStubs(t *testing.T) {
	t.Parallel()
	nats := lt.Must(embedded.Start(t.TempDir(), embedded.Options{SyncInterval: time.Hour}))
	defer nats.Close()
	log, storage := lt.Open(t, nats.JetStream(), 0)
	views := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{load.View, job.View, states.View, history.TreeView}}))
	defer views.Close()
	file := lt.Must(os.Open("../../cmd/ledger/testdata/events.txt"))
	defer file.Close()
	var records []ledger.Record
	for e, err := range saltimport.ReadBus(file) {
		if r, ok := lt.Must(e, err).Record("salt"); ok {
			records = append(records, r)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	var jids []string
	for _, r := range records {
		if random.IntN(10) > 0 { // the rest go missing
			lt.Must(log.Append(t.Context(), r))
			jids = append(jids, r.JID)
		}
	}
	lt.Check(job.Timeouts{Log: log, Store: views, Silence: time.Second}.Sweep(t.Context(), time.Time{}, time.Now().Add(time.Hour)))
	lt.Must(nats.JetStream().Publish(t.Context(), subjects.Subject{Kind: subjects.Return, JID: jids[0], Minion: "odd"}.String(), []byte("garbage")))
	head := lt.Must(history.CurrentHead(t.Context(), views))

	slices.Sort(jids)
	jids = slices.Compact(jids)
	random.Shuffle(len(jids), func(i, j int) { jids[i], jids[j] = jids[j], jids[i] })
	for some := range slices.Chunk(jids, 6) {
		lt.Must(log.Remove(t.Context(), ledger.Removal{Kind: subjects.Expire, JIDs: some, Reason: "old"}))
		lt.Must(nats.JetStream().Publish(t.Context(), subjects.Subject{Kind: subjects.Return, JID: some[0], Minion: "straggler"}.String(), []byte("{}")))
		if report := lt.Must(history.Verify(t.Context(), storage, views, []format.TreeHead{head})); !report.OK || !report.ViewsCompared {
			t.Fatalf("after removing %q: %+v", some, report)
		}
	}
	jobs, _, err := job.List(t.Context(), views, job.Query{Lookups: true})
	if ids, _, _ := job.MinionIDs(t.Context(), views, projections.Page{}); err != nil || jobs != nil || ids != nil {
		t.Errorf("left: %v, %q, %v", jobs, ids, err)
	}
}

// A stub has its event's hash, so no checkpoint shows that somebody made one.
func TestAStubNeedsItsRemoval(t *testing.T) {
	t.Parallel()
	log, storage, _ := lt.Stored(t)
	for _, jid := range []string{"kept", "erased"} {
		lt.Must(log.Return(t.Context(), jid, "m", ledger.Result{}))
	}
	erasure := lt.Must(log.Remove(t.Context(), ledger.Removal{Kind: subjects.Erase, JIDs: []string{"erased"}, Reason: "a leak"}))
	for _, by := range []uint64{erasure, 2, 99} {
		var forged format.Segment
		var tree format.TreeEdge
		for m, err := range storage.Messages(t.Context(), ledger.Filter{}) {
			tree.Add(lt.Must(m, err).Hash())
			if m.Seq == 1 {
				m.Stub = &format.Stub{Digest: m.Digest(), By: by}
			}
			forged.Add(m)
		}
		manifest := archive.Manifest{Format: 1, Segments: []archive.Segment{{First: 1, Last: 3, Named: true, Object: streams.DescribeObject(forged.Encode())}}}
		backup := lt.Must(eventlog.OpenBackup(t.Context(), func(_ context.Context, name string) ([]byte, error) {
			if name == archive.BackupManifest {
				return json.Marshal(manifest)
			}
			return forged.Encode(), nil
		}))
		report := lt.Must(history.Verify(t.Context(), backup, nil, []format.TreeHead{tree.Head()}))
		if len(report.Extends) != 1 || len(report.Damage) != 1 || report.Damage[0].Kind != "removal" || report.Damage[0].First != 1 {
			t.Errorf("removed by %d: %+v", by, report)
		}
	}
}
