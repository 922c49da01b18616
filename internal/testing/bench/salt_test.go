//go:build linux

package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"jobledger/internal/encoding/msgpack"
	lt "jobledger/internal/testing/ledgertest"
)

var (
	python = flag.String("python", "python3", "a Python with Salt, psycopg2 and the extension")
	rivals = flag.String("rivals", "local_cache,pgjsonb,salt_cache", "the job caches to measure beside the ledger")
)

const (
	durable = "ledger"
	relaxed = "ledger --sync 1s"
)

// A worker is a process of saltext/bench/worker.py.
type worker struct {
	orders  *json.Encoder
	answers *json.Decoder
}

func hire(b *testing.B) worker {
	cmd := exec.CommandContext(b.Context(), *python, "../../../saltext/bench/worker.py")
	cmd.Stderr = os.Stderr
	w := worker{json.NewEncoder(lt.Must(cmd.StdinPipe())), json.NewDecoder(lt.Must(cmd.StdoutPipe()))}
	lt.Check(cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	return w
}

// do calls a method of the worker's, and returns the number that it gives.
func (w worker) do(order ...any) (answer float64) {
	lt.Check(w.orders.Encode(order))
	lt.Check(w.answers.Decode(&answer))
	return answer
}

// each gives all an order at once, with their shares of the work.
func each(workers []worker, order string) {
	var running sync.WaitGroup
	for i, w := range workers {
		running.Go(func() { w.do(order, i, len(workers)) })
	}
	running.Wait()
}

// hand gives workers the jobs that the next orders are about.
func hand(b *testing.B, workers []worker, jobs ...madeJob) {
	path := filepath.Join(b.TempDir(), "jobs")
	lt.Check(os.WriteFile(path, lt.Must(msgpack.Marshal(jobs)), 0o600))
	var running sync.WaitGroup
	for _, w := range workers {
		running.Go(func() { w.do("take", path) })
	}
	running.Wait()
	lt.Check(os.Remove(path))
}

// A cache is a job cache with workers of its own: in one process, Salt's loaders share their modules.
type cache struct {
	name, dir string
	workers   []worker
	server    *server // if it is a ledger
	empty     float64 // its bytes on disk at the start
}

func openCaches(b *testing.B, workers int, ledgers ...string) (caches []cache) {
	for _, name := range append(ledgers, strings.Split(*rivals, ",")...) {
		if c := openCache(b, name, workers); c.workers != nil {
			caches = append(caches, c)
		}
	}
	return caches
}

// openCache returns one without workers if this Salt lacks it.
func openCache(b *testing.B, name string, workers int) cache {
	c, options := cache{name: name, dir: b.TempDir()}, map[string]any{}
	for range workers {
		c.workers = append(c.workers, hire(b))
	}
	returner, flags, _ := strings.Cut(name, " ")
	root := c.dir
	if c.workers[0].do("has", returner) == 0 {
		fmt.Println("this Salt has no", returner)
		return cache{}
	}
	switch returner {
	case "ledger":
		c.server = serve(b, lt.Binary(), strings.Fields(flags)...)
		c.dir, options["ledger.url"] = c.server.dir, c.server.url
	case "pgjsonb":
		options, c.dir = postgres(b)
	}
	options["master_job_cache"], options["root_dir"], options["cachedir"] = returner, root, root
	for _, w := range c.workers {
		w.do("open", options)
	}
	c.empty = c.size(b)
	return c
}

// settle waits until a ledger's views have all that was stored, and checks that its log has so many events.
func (c cache) settle(b *testing.B, events int) {
	if c.server != nil {
		c.server.awaitReady(b)
		if head := lt.Must(c.server.Status(b.Context())).Head; head != uint64(events) {
			b.Fatalf("%s has %d events of %d", c.name, head, events)
		}
	}
}

// size stops a ledger meanwhile, so that its views are all on disk.
func (c cache) size(b *testing.B) float64 {
	if c.server != nil {
		c.server.awaitReady(b)
		c.server.End(syscall.SIGTERM)
		defer c.server.awaitReady(b)
		defer c.server.Start()
	}
	return diskUse(c.dir)
}

func raceCaches(caches []cache, work, unit string, run func(c cache, round int) float64) map[string]sample {
	var contenders []contender
	for _, c := range caches {
		contenders = append(contenders, contender{c.name, func(round int) float64 { return run(c, round) }})
	}
	return race(work, unit, contenders...)
}

// BenchmarkReturns stores returns through Salt's store_job, reads them back, and weighs them.
func BenchmarkReturns(b *testing.B) {
	const minions, workers = 1000, 5 // as many as a master has by default
	for _, w := range []struct {
		kind
		store, storeRelaxed, read, live, archived float64
	}{{small, 0.8, 1.3, 3, 8, 30}, {stateRun, 1.3, 1.3, 2, 8, 30}} {
		b.Run(w.fun, func(b *testing.B) {
			describeMachine(b)
			caches, f := openCaches(b, workers, durable, relaxed), newFleet()
			var jobs []madeJob
			for range 2 * *rounds {
				jobs = append(jobs, f.job(w.kind, 0, minions))
			}
			readBack := func(c cache, job int) (seconds float64) {
				hand(b, c.workers[:1], jobs[job])
				return c.workers[0].do("get_jid")
			}
			for i, n := range []int{1, workers} {
				work := fmt.Sprintf("store_job, returns of %s (%d bytes), %d at once", w.name, len(jobs[0].Returns[0]), n)
				rates := raceCaches(caches, work, "returns a second", func(c cache, round int) float64 {
					job := i**rounds + round
					hand(b, c.workers[:n], jobs[job])
					each(c.workers[:1], "publish")
					syscall.Sync() // or the next to sync would pay for what the last left unsynced
					return rate(minions, func() {
						each(c.workers[:n], "store")
						c.settle(b, (job+1)*(minions+1))
					})
				})
				compare(rates, durable, "local_cache", w.store)
				compare(rates, durable, "pgjsonb", 10)
				compare(rates, relaxed, "local_cache", w.storeRelaxed)
			}
			rates := raceCaches(caches, fmt.Sprintf("get_jid, %d returns of %s", minions, w.name), "calls a second", func(c cache, round int) float64 {
				readBack(c, round) // so all that was stored is read back
				return 1 / readBack(c, *rounds+round)
			})
			compare(rates, durable, "local_cache", w.read)

			fmt.Printf("\nDisk, %d returns of %s, in bytes for each\n", len(jobs)*minions, w.name)
			sizes := map[string]float64{}
			weigh := func(name string, c cache) {
				sizes[name] = (c.size(b) - c.empty) / float64(len(jobs)*minions)
				fmt.Printf("  %-24s %s\n", name, figure(sizes[name]))
			}
			for _, c := range caches {
				weigh(c.name, c)
			}
			lt.Must(caches[0].server.Archive(b.Context()))
			weigh("ledger, archived", caches[0])
			readBack(caches[0], 0)
			verdict("local_cache against ledger", sizes["local_cache"]/sizes[durable], w.live)
			verdict("local_cache against ledger, archived", sizes["local_cache"]/sizes["ledger, archived"], w.archived)
		})
	}
}

// BenchmarkLists lists jobs, as salt-run jobs.list_jobs and jobs.list_jobs_filter do.
func BenchmarkLists(b *testing.B) {
	const count = 20_000
	caches, f := openCaches(b, 2, durable), newFleet()
	var jobs []madeJob
	for i := range count {
		jobs = append(jobs, f.job(small, i%1000, 1))
	}
	for _, c := range caches {
		hand(b, c.workers, jobs...)
		each(c.workers, "publish")
		c.settle(b, count)
	}
	syscall.Sync()
	for _, w := range []struct {
		function string
		target   float64
	}{{"get_jids", 10}, {"get_jids_filter", 200}} {
		able := slices.DeleteFunc(slices.Clone(caches), func(c cache) bool { return c.workers[0].do("offers", w.function) == 0 })
		rates := raceCaches(able, fmt.Sprintf("%s, %d jobs", w.function, count), "calls a second", func(c cache, _ int) float64 {
			return 1 / c.workers[0].do(w.function)
		})
		compare(rates, durable, "local_cache", w.target)
	}
}
