package ledger_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func addSegments(t *testing.T, log *ledger.Log, n int) {
	for range n {
		lt.Must(log.Return(t.Context(), fmt.Sprint("job", lt.Must(log.Head(t.Context()))), "m", ledger.Result{}))
		lt.Check(log.Archive(t.Context(), everything))
	}
}

func TestACrashAtAnyStepOfAMerge(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	for n, crashed := 1, true; crashed; n++ {
		addSegments(t, log, 8)
		before := lt.Events(t, log, ledger.Filter{})
		crashed = crashAt(log, n, func() { lt.Check(log.Storage().Merge(t.Context())) })
		if !crashed && n < 3 {
			t.Fatalf("only %d steps", n)
		}
		log = reopen(t, js)
		same(t, lt.Events(t, log, ledger.Filter{}), before)
		lt.Check(log.Archive(t.Context(), 0))
		lt.Check(log.Storage().Merge(t.Context()))
		same(t, lt.Events(t, log, ledger.Filter{}), before)
		same(t, lt.Events(t, log, ledger.Filter{JID: "job3"}), before[3:4])
		if stats, stored := lt.Must(log.Stats(t.Context())), bytes.Count(objectBytes(t, js, "LEDGER_ARCHIVE"), []byte("LEDGERSEG")); stats.Segments != 1 || stored != 1 {
			t.Errorf("step %d: %d segments are listed, and %d stored", n, stats.Segments, stored)
		}
	}
}

func TestMergesWaitForABackupAndForEnoughSegments(t *testing.T) {
	t.Parallel()
	log, _ := lt.Log(t)
	merged := func() int {
		lt.Check(log.Storage().Merge(t.Context()))
		return lt.Must(log.Stats(t.Context())).Segments
	}
	addSegments(t, log, 7)
	few := merged()
	addSegments(t, log, 1)
	lt.Must(log.Storage().BackupFile(t.Context(), "backup.json"))
	during := merged()
	lt.Check(log.Storage().NoteBackup(t.Context()))
	if after := merged(); few != 7 || during != 8 || after != 1 {
		t.Errorf("%d, then %d during the backup, and %d after it", few, during, after)
	}
}

func TestASegmentOfFormat1IsRewritten(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	lt.Check(log.Storage().Restore(t.Context(), func(_ context.Context, name string) ([]byte, error) {
		return os.ReadFile(filepath.Join("../cmd/ledger/testdata/format1/backup", name))
	}, nil))
	formats := func() [2]int {
		stored := objectBytes(t, js, "LEDGER_ARCHIVE")
		return [2]int{bytes.Count(stored, []byte("LEDGERSEG\x01")), bytes.Count(stored, []byte("LEDGERSEG\x02"))}
	}
	before, was := lt.Events(t, log, ledger.Filter{}), formats()
	lt.Check(log.Storage().Merge(t.Context()))
	same(t, lt.Events(t, reopen(t, js), ledger.Filter{}), before)
	if is := formats(); was != [2]int{1, 0} || is != [2]int{0, 1} {
		t.Errorf("by format, the segments were %v and are %v", was, is)
	}
}
