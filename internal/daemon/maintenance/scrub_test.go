package maintenance

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/subjects"
)

// A leak is a ledger with a job whose target and arguments are secret. The job view
// has the first in keys, and the second in a value.
type leak struct {
	*testing.T
	*Maintainer
	dir, secret string
}

func newLeak(t *testing.T) leak {
	t.Parallel()
	log, _ := lt.Log(t)
	l := leak{t, &Maintainer{Log: log}, t.TempDir(), rand.Text()}
	lt.Must(log.Append(t.Context(), ledger.Record{Kind: subjects.Publish, JID: "J", Data: lt.JSON(fmt.Sprintf(`{"fun":"f","tgt":%q,"arg":[%[1]q]}`, l.secret))}))
	l.open()
	t.Cleanup(func() { lt.Check(l.Views.Close()) })
	return l
}

func (l leak) open() {
	l.Views = lt.Must(projections.Open(l.dir, l.Log, projections.Options{Views: []projections.View{job.View}}))
	lt.Check(l.Views.Sync(l.Context()))
}

func (l leak) restart() {
	lt.Check(l.Views.Close())
	l.open()
}

// erase does so as another server would.
func (l leak) erase() {
	lt.Must(l.Log.Remove(l.Context(), ledger.Removal{Kind: subjects.Erase, JIDs: []string{"J"}, Reason: "test"}))
	lt.Check(l.Views.Sync(l.Context()))
}

func (l leak) tables() []string {
	return lt.Must(filepath.Glob(filepath.Join(l.dir, "pebble", "*.sst")))
}

// holders returns the files with the secret. It looks during a restart, when Pebble
// has finished deleting.
func (l leak) holders() []string {
	lt.Check(l.Views.Close())
	defer l.open()
	return slices.DeleteFunc(lt.Must(filepath.Glob(filepath.Join(l.dir, "pebble", "*"))), func(path string) bool {
		return !bytes.Contains(lt.Must(os.ReadFile(path)), []byte(l.secret[4:20]))
	})
}

func (l leak) expectClean() {
	l.Helper()
	if files := l.holders(); len(files) > 0 {
		l.Errorf("the secret is still in %q", files)
	}
}

func TestAnErasureIsScrubbedAfterARestartAndOnlyOnce(t *testing.T) {
	l := newLeak(t)
	if len(l.holders()) == 0 {
		t.Fatal("the secret cannot be found even before its erasure")
	}
	// Among enough other rows, Pebble sees no reason to compact by itself.
	others := make([]ledger.Record, 300)
	for i := range others {
		others[i] = ledger.Record{Kind: subjects.Publish, JID: fmt.Sprint(i), Data: lt.JSON(`{"fun":"f"}`)}
	}
	lt.Must(l.Log.AppendAll(t.Context(), others))
	l.erase()
	l.restart()
	lt.Check(l.scrub(t.Context()))
	l.expectClean()

	before := l.tables()
	lt.Check(l.scrub(t.Context()))
	if after := l.tables(); !slices.Equal(before, after) {
		t.Errorf("it has rewritten %q as %q", before, after)
	}
}

func TestAnErasureLeavesNoDeletedKeys(t *testing.T) {
	l := newLeak(t)
	scrub := l.scrub
	l.erase()
	lt.Check(scrub(t.Context()))
	l.expectClean()
}

func TestAReadThatOutlastsAnErasureKeepsNothingOnDisk(t *testing.T) {
	l := newLeak(t)
	l.restart()
	scrub := l.scrub
	lt.Check(l.Views.Read(t.Context(), job.View, func(*projections.Rows) {
		l.erase()
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if err := scrub(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("it has not waited for the read: %v", err)
		}
	}))
	lt.Check(scrub(t.Context()))
	l.expectClean()
}
