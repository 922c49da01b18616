package embedded_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"jobledger/embedded"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func TestAFlippedBitCostsOneEvent(t *testing.T) {
	// The offsets are from an event's subject. Its record starts 22 bytes before that.
	for name, c := range map[string]struct {
		event, offset int
		running       bool
	}{
		"in a body": {3, 200, false}, "in a length": {3, -21, false}, "in a sequence": {3, -18, false},
		"high in a sequence": {3, -13, false}, "high in the last sequence": {5, -13, false},
		"in the first event": {1, 200, false}, "in the last event": {5, 200, false}, "while it runs": {3, 200, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, dir := t.Context(), t.TempDir()
			s := lt.Must(embedded.Start(dir, embedded.Options{}))
			open := func() *ledger.Log { return lt.Must(ledger.Open(ctx, s.JetStream(), ledger.Options{})) }
			write := func(first, last int) {
				for m := first; m <= last; m++ {
					lt.Must(open().Return(ctx, "J", fmt.Sprint("m", m), ledger.Result{}))
				}
			}
			file := func(name string) string {
				return lt.Must(filepath.Glob(filepath.Join(dir, "jetstream/*/streams/LEDGER/msgs", name)))[0]
			}
			write(1, 5)
			if !c.running {
				lt.Check(s.Close())
			}
			content := lt.Must(os.ReadFile(file("1.blk")))
			content[bytes.Index(content, fmt.Append(nil, "job.J.ret.m", c.event))+c.offset] ^= 1
			lt.Check(os.WriteFile(file("1.blk"), content, 0o600))
			if c.running {
				lt.Check(s.Mend(ctx))
				if bytes.Contains(lt.Must(os.ReadFile(file("1.blk"))), fmt.Append(nil, "job.J.ret.m", c.event)) {
					t.Error("the record is still there")
				}
			} else {
				s = lt.Must(embedded.Start(dir, embedded.Options{}))
			}

			write(6, 8)
			lt.Check(s.Close())
			lt.Check(os.Remove(file("index.db"))) // as after a crash
			s = lt.Must(embedded.Start(dir, embedded.Options{}))
			defer s.Close()
			events := lt.Events(t, open(), ledger.Filter{})
			for i, e := range events {
				if e.Lost != (i+1 == c.event) || !e.Lost && e.Minion != fmt.Sprint("m", i+1) {
					t.Errorf("event %d is %+v", i+1, e)
				}
			}
			if len(events) != 8 {
				t.Errorf("%d events are left", len(events))
			}
		})
	}
}
