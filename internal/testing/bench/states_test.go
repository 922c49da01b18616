//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/states"
)

// BenchmarkStates folds highstates into the states view alone: first runs that change
// things and now and then fail, and then as many that do neither.
func BenchmarkStates(b *testing.B) {
	const minions, runs, target = 1000, 100, 50
	describeMachine(b)
	ctx, dir, f := b.Context(), b.TempDir(), newFleet()
	log, _ := lt.Log(b)
	ids := make([]string, minions)
	for i := range ids {
		ids[i] = minionID(i)
	}
	var size, perReturn float64
	for _, phase := range []struct {
		name string
		kind kind
	}{{"with changes", stateRun}, {"without any", quietRun}} {
		for range runs {
			lt.Must(log.AppendAll(ctx, api.List(f.job(phase.kind, 0, minions).records(), ledgerRecord)))
		}
		var store *projections.Store
		speed := rate(minions*runs, func() {
			store = lt.Must(projections.Open(dir, log, projections.Options{Views: []projections.View{states.View}}))
			lt.Check(store.Sync(ctx))
		})
		var failing int
		var causes []states.Cause
		standingsTime := timed(func() { failing = len(lt.Must(states.Standings(ctx, store))) })
		causesTime := timed(func() { causes = lt.Must(states.Causes(ctx, store, ids)) })
		lt.Check(store.Close())
		perReturn = (diskUse(dir) - size) / (minions * runs)
		size = diskUse(dir)
		fmt.Printf("\n%d runs on %d minions, %s\n  folded %s returns a second, and grew by %s bytes for each\n", runs, minions, phase.name, figure(speed), figure(perReturn))
		fmt.Printf("  %d minions are failing (%v) for %d causes (%v)\n", failing, standingsTime.Round(time.Microsecond), len(causes), causesTime.Round(time.Microsecond))
	}
	verdict(fmt.Sprintf("%d bytes against those of a run without changes", target), target/perReturn, 1)
}

func ledgerRecord(r api.Record) ledger.Record {
	return ledger.Record{Kind: r.Kind, JID: r.JID, Minion: r.Minion, Data: r.Data}
}
