//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

// BenchmarkExpired lets a hundred runs of 500 minions expire, and weighs what is left.
func BenchmarkExpired(b *testing.B) {
	const runs, minions = 100, 500
	for _, width := range []int{minions, 1} {
		ctx, f, s := b.Context(), newFleet(), serve(b, lt.Binary())
		events := 0
		weigh := func(when string) {
			segments := lt.Must(s.Archive(ctx)).SegmentBytes
			s.End(syscall.SIGTERM)
			fmt.Printf("  %-24s %.1f in segments, and %.1f in views\n", when, float64(segments)/float64(events), diskUse(s.dir+"/views")/float64(events))
			s.Start()
			s.awaitReady(b)
		}
		for range runs {
			var records []api.Record
			for first := 0; first < minions; first += width {
				job := f.job(shortRun, first, width).records()
				if width == 1 {
					job = job[1:] // a scheduled run has no publish
				}
				records = append(records, job...)
			}
			s.store(b, records)
			events += len(records)
		}
		fmt.Printf("\nBytes for each of %d events, in jobs of %d\n", events, width)
		config := filepath.Join(b.TempDir(), "ledger.yaml")
		lt.Check(os.WriteFile(config, []byte("retention: [{fun: '*', keep: 1s}]"), 0o600))
		s.Argv = append(s.Argv, "--config", config)
		weigh("archived")
		lt.Eventually(b, "the expiry", func() bool { return count(s.Jobs(ctx, nil, 1)) == 0 })
		weigh("expired")
		lt.Must(s.Rebuild(ctx))
		weigh("with the views rebuilt")
	}
}
