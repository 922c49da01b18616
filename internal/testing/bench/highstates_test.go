//go:build linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobledger/internal/encoding/msgpack"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

var minions = flag.Int("minions", 10_000, "how many minions BenchmarkHighstates has")

// weighLocalCache returns the bytes that each return of some jobs takes there.
func weighLocalCache(b *testing.B, jobs ...madeJob) float64 {
	c, returns := openCache(b, "local_cache", 1), 0
	for _, j := range jobs {
		hand(b, c.workers, j)
		each(c.workers, "publish")
		each(c.workers, "store")
		returns += len(j.Returns)
	}
	return (c.size(b) - c.empty) / float64(returns)
}

// weighArchived archives everything, and returns the bytes that each return takes.
func (c cache) weighArchived(b *testing.B, returns int) float64 {
	lt.Must(c.server.Archive(b.Context()))
	size, n := c.size(b)-c.empty, float64(returns)
	fmt.Printf("  archived, a return takes %s bytes: %s in segments and %s in views\n",
		figure(size/n), figure(float64(lt.Must(c.server.Status(b.Context())).SegmentBytes)/n), figure(diskUse(c.dir+"/views")/n))
	return size / n
}

// BenchmarkHighstates gives a ledger a hundred highstates of a fleet, and weighs them.
func BenchmarkHighstates(b *testing.B) {
	const runs = 100
	describeMachine(b)
	c, f := openCache(b, durable, 1), newFleet()
	h := &history{server: c.server}
	fmt.Printf("\n%d highstates of %d minions\n", runs, *minions)
	var took time.Duration
	for n := 1; n <= runs; n++ {
		records := f.job(stateRun, 0, *minions).records()
		took += timed(func() {
			for batch := range slices.Chunk(records, 250) {
				h.ingest(b, batch)
			}
			h.awaitReady(b)
		})
		if n%(runs/5) == 0 {
			fmt.Printf("  after %3d: %s returns a second; peak RSS %.0f MiB; %.0f MiB on disk\n", n, figure(float64(n**minions)/took.Seconds()), h.PeakMiB(), diskUse(c.dir)/(1<<20))
		}
	}
	h.writeDuring(b, "nothing else", func() { time.Sleep(5 * time.Second) })
	h.writeDuring(b, "archive", func() { lt.Must(h.Archive(b.Context())) })
	fmt.Printf("  peak RSS %.0f MiB\n", h.PeakMiB())
	size := c.weighArchived(b, runs**minions)
	h.End(syscall.SIGTERM)
	theirs := weighLocalCache(b, f.job(stateRun, 0, 1000))
	verdict(fmt.Sprintf("local_cache's %s bytes against those", figure(theirs)), theirs/size, 30)
}

// BenchmarkRealHighstates weighs the highstates of a real minion, of which only the first changes anything.
func BenchmarkRealHighstates(b *testing.B) {
	const runs = 100
	root := b.TempDir()
	var sls strings.Builder
	for i := range 107 {
		name := fmt.Sprintf("%s/%s/%s%d", root, words[i%7], words[i%len(words)], i)
		switch i % 6 {
		case 0:
			fmt.Fprintf(&sls, "s%d: {file.directory: [name: %s, makedirs: true]}\n", i, name)
		case 5:
			fmt.Fprintf(&sls, "s%d: {cmd.run: [name: 'echo reload %[1]d', onchanges: [file: s%d]]}\n", i, i-1)
		default:
			fmt.Fprintf(&sls, "s%d: {file.managed: [name: %s.conf, makedirs: true, mode: '0644', contents: 'port %[1]d']}\n", i, name)
		}
	}
	lt.Check(os.Mkdir(filepath.Join(root, "states"), 0o700))
	lt.Check(os.WriteFile(filepath.Join(root, "states/top.sls"), []byte("base: {'*': [app]}"), 0o600))
	lt.Check(os.WriteFile(filepath.Join(root, "states/app.sls"), []byte(sls.String()), 0o600))
	hire(b).do("highstates", root, runs)

	c, f := openCache(b, durable, 1), newFleet()
	var jobs []madeJob
	for run := range msgpack.Items(lt.Must(os.ReadFile(filepath.Join(root, "returns")))) {
		j := f.job(kind{fun: stateRun.fun, args: stateRun.args, answer: func(*fleet, int) (ledger.Value, int) { return run, 0 }}, 0, 1)
		hand(b, c.workers, j)
		each(c.workers, "publish")
		each(c.workers, "store")
		jobs = append(jobs, j)
	}
	c.settle(b, 2*runs)
	fmt.Printf("\n%d highstates of a real minion, each a job of its own with %d bytes\n", runs, len(jobs[runs-1].Returns[0]))
	size, theirs := c.weighArchived(b, runs), weighLocalCache(b, jobs...)
	verdict(fmt.Sprintf("local_cache's %s bytes against those", figure(theirs)), theirs/size, 50)
}
