package faults

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the order of the faults, their victims and the load")
	rounds = flag.Int("rounds", 0, "how often to go through all faults, and half as often as through those of disks; 0 goes once through the short list")
	binary = flag.String("binary", "", "a ledger to test in place of this one")
	only   = flag.String("only", "", "keeps the faults whose names contain this")
)

// A fault strikes, calls struck, and mends what it has done.
type fault struct {
	name  string
	short bool
	run   func(l *load, random *rand.Rand, struck func(spared ...int))
}

func others(i int) []int { return []int{(i + 1) % 3, (i + 2) % 3} }

// anyLeader returns the NATS server that leads the log, or now and then another stream.
func anyLeader(l *load, random *rand.Rand) int {
	return l.leader([]string{"LEDGER", "LEDGER", "LEDGER", "KV_LEDGER_JIDS", "KV_LEDGER_ARCHIVE"}[random.IntN(5)])
}

var faults = []fault{
	{"a NATS leader is killed", false, func(l *load, random *rand.Rand, struck func(...int)) {
		d := l.nats[anyLeader(l, random)]
		d.End(syscall.SIGKILL)
		struck(0, 1, 2)
		d.Start()
	}},
	{"a NATS leader is killed, and comes back with an empty disk", true, func(l *load, random *rand.Rand, struck func(...int)) {
		d := l.nats[anyLeader(l, random)]
		d.End(syscall.SIGKILL)
		struck(0, 1, 2)
		lt.Check(os.RemoveAll(d.dir))
		d.Start()
	}},
	{"a NATS leader is paused", true, func(l *load, random *rand.Rand, struck func(...int)) {
		d := l.nats[anyLeader(l, random)]
		d.Signal(syscall.SIGSTOP)
		struck(0, 1, 2)
		d.Signal(syscall.SIGCONT)
	}},
	{"the log's leader is cut off, with a ledger server beside it", true, func(l *load, _ *rand.Rand, struck func(...int)) {
		i := l.leader("LEDGER")
		defer l.pin(i)()
		defer l.isolate(i)()
		struck(others(i)...)
		time.Sleep(callerPatience)
	}},
	{"the route from the log's leader to one follower is cut", true, func(l *load, random *rand.Rand, struck func(...int)) {
		i := l.leader("LEDGER")
		defer l.pin(i)()
		defer l.cutRoute(i, others(i)[random.IntN(2)])()
		l.awaitRival(i)
		struck(others(i)...)
	}},
	{"a NATS leader is heard, and hears nobody", false, func(l *load, random *rand.Rand, struck func(...int)) {
		i := anyLeader(l, random)
		defer l.pin(i)()
		defer l.mute(others(i)[0], i)()
		defer l.mute(others(i)[1], i)()
		struck(others(i)...)
	}},
	{"a NATS leader is not heard by one follower", false, func(l *load, random *rand.Rand, struck func(...int)) {
		i := l.leader("LEDGER")
		defer l.pin(i)()
		defer l.mute(i, others(i)[random.IntN(2)])()
		l.awaitRival(i)
		struck(others(i)...)
	}},
	{"a route is cut, and the log's leader is paused meanwhile", false, func(l *load, random *rand.Rand, struck func(...int)) {
		i := l.leader("LEDGER")
		defer l.pin(i)()
		defer l.cutRoute(i, others(i)[random.IntN(2)])()
		time.Sleep(time.Duration(random.Int64N(int64(4 * time.Second))))
		l.nats[i].Signal(syscall.SIGSTOP)
		struck(others(i)...)
		l.nats[i].Signal(syscall.SIGCONT)
		time.Sleep(callerPatience)
	}},
	{"a NATS leader is cut off, and its successor and a ledger server are killed", false, func(l *load, random *rand.Rand, struck func(...int)) {
		i, victim := l.leader("LEDGER"), l.ledgers[random.IntN(3)]
		mend := l.isolate(i)
		struck(0, 1, 2)
		successor := l.nats[l.leaderAsSeenBy(others(i)[0], "LEDGER")]
		successor.End(syscall.SIGKILL)
		victim.End(syscall.SIGKILL)
		mend()
		victim.Start()
		struck(0, 1, 2)
		successor.Start()
	}},
	{"a NATS follower stalls again and again", true, stall},
	{"the NATS leaders hand over, under large returns", true, handOver},
	{"a NATS leader is cut off", false, func(l *load, random *rand.Rand, struck func(...int)) {
		defer l.isolate(anyLeader(l, random))()
		struck(0, 1, 2)
	}},
	{"a ledger server is killed, and comes back with an empty disk", true, func(l *load, random *rand.Rand, struck func(...int)) {
		i := random.IntN(3)
		l.ledgers[i].End(syscall.SIGKILL)
		struck(others(i)...)
		lt.Check(os.RemoveAll(l.ledgers[i].dir))
		l.ledgers[i].Start()
	}},
	{"a ledger server is killed", false, func(l *load, random *rand.Rand, struck func(...int)) {
		i := random.IntN(3)
		l.ledgers[i].End(syscall.SIGKILL)
		struck(others(i)...)
		l.ledgers[i].Start()
	}},
	{"a ledger server is paused", true, func(l *load, random *rand.Rand, struck func(...int)) {
		i := random.IntN(3)
		l.ledgers[i].Signal(syscall.SIGSTOP)
		struck(others(i)...)
		time.Sleep(callerPatience + time.Duration(random.Int64N(int64(callerPatience))))
		l.ledgers[i].Signal(syscall.SIGCONT)
	}},
	{"a ledger server is cut off from NATS", false, func(l *load, random *rand.Rand, struck func(...int)) {
		i := random.IntN(3)
		defer cutAll(l.uplinks[i][:]...)()
		struck(others(i)...)
		time.Sleep(2 * callerPatience)
	}},
	{"all servers are restarted one by one", true, func(l *load, _ *rand.Rand, struck func(...int)) {
		for _, d := range append(l.nats[:], l.ledgers[:]...) {
			d.End(syscall.SIGTERM)
			struck(slices.DeleteFunc([]int{0, 1, 2}, func(i int) bool { return l.ledgers[i] == d })...)
			d.Start()
			l.awaitHealth()
		}
	}},
	{"two NATS servers are killed", true, func(l *load, random *rand.Rand, _ func(...int)) {
		victims := others(random.IntN(3))
		for _, i := range victims {
			l.nats[i].End(syscall.SIGKILL)
		}
		l.expectRefusals()
		for _, i := range victims {
			l.nats[i].Start()
		}
	}},
}

// stall makes a replica lag while its clients stay with it, which is when a read
// that any replica may answer is stale.
func stall(l *load, random *rand.Rand, struck func(...int)) {
	leader := l.leader("LEDGER")
	d := l.nats[others(leader)[random.IntN(2)]]
	for range 3 {
		d.Signal(syscall.SIGSTOP)
		l.ballast(leader)
		time.Sleep(300 * time.Millisecond)
		d.Signal(syscall.SIGCONT)
		time.Sleep(100 * time.Millisecond)
	}
	struck(0, 1, 2)
}

// handOver has leaders step down, as they do for maintenance. The next comes so
// soon that a write of many messages goes on across the gap.
func handOver(l *load, _ *rand.Rand, struck func(...int)) {
	conn := lt.Must(l.connect(0))
	defer conn.Close()
	for range 3 {
		chunks := lt.Must(conn.SubscribeSync("$O.LEDGER_BODIES.C.*"))
		lt.Check(errors.Join(chunks.AutoUnsubscribe(1), conn.Flush()))
		var writer sync.WaitGroup
		writer.Go(l.writeLarge)
		lt.Must(chunks.NextMsg(time.Minute))
		for _, stream := range []string{"OBJ_LEDGER_BODIES", "OBJ_LEDGER_ARCHIVE", "LEDGER"} {
			lt.Check(conn.PublishRequest("$JS.API.STREAM.LEADER.STEPDOWN."+stream, conn.NewInbox(), nil))
		}
		struck(0, 1, 2)
		writer.Wait()
	}
}

// expectRefusals checks that, without a majority, calls say so.
func (l *load) expectRefusals() {
	time.Sleep(2 * time.Second) // so long, a leader that survives knows that it has no successor
	for i, request := range []string{"POST /v1/events", "POST /v1/jids", "GET /v1/jobs"} {
		began := time.Now()
		err := l.call(i, request, returnOf("without a majority", "m", "keep"), nil)
		if err == nil || api.ErrorOf(err).Kind != api.Unavailable || !strings.Contains(err.Error(), "majority") {
			l.violate("without a majority, %s gives %v", request, err)
		}
		l.refusals = append(l.refusals, time.Since(began))
	}
	var scraped []byte
	if err := l.call(0, "GET /metrics", nil, &scraped); !bytes.Contains(scraped, []byte("\nledger_log_available ")) || bytes.Contains(scraped, []byte("ledger_jobs")) {
		l.violate("a token that cannot be checked gets the metrics %.300q: %v", scraped, err)
	}
}

func ledgerBinary() string {
	if *binary != "" {
		return *binary
	}
	return lt.Binary()
}

func pace() time.Duration {
	if *rounds == 0 { // it shares the machine with other tests
		return 80 * time.Millisecond
	}
	return 40 * time.Millisecond
}

func TestFaults(t *testing.T) {
	config, inbox := filepath.Join(t.TempDir(), "ledger.yaml"), lt.NewInbox(t)
	notify := fmt.Sprintf("notify: [{name: ops, url: %q, events: [cause.opened, cause.resolved], group-wait: 1s}]\n", inbox.URL)
	lt.Check(os.WriteFile(config, []byte(notify+"live-events: 400\nsilence: 1s\nretention: [{fun: drop, keep: 3s}]"), 0o600))
	l := startLoad(newRig(t, ledgerBinary(), "--config", config), *seed, pace())
	random, resumed := rand.New(rand.NewPCG(*seed, 0)), recoveries{}
	for range max(*rounds, 1) {
		for _, i := range random.Perm(len(faults)) {
			if f := faults[i]; (f.short || *rounds > 0) && strings.Contains(f.name, *only) {
				t.Log(time.Now().Format("15:04:05.000"), f.name)
				f.run(l, random, func(spared ...int) {
					resumed[f.name] = append(resumed[f.name], l.awaitRecovery(spared))
				})
				l.awaitHealth()
				for server := range 3 {
					l.awaitWrite(time.Now(), server)
				}
				time.Sleep(time.Duration(min(*rounds, 3)) * time.Second)
			}
		}
	}
	l.finish()
	l.awaitQuiet()
	l.checkHistories()
	l.checkServers()
	l.checkNotifications(inbox)
	events := l.checkLog()
	l.report()

	t.Logf("seed %d, %s: %d events, %d reads, %d JID ranges, %d calls on the topology; without a majority, calls took %v",
		*seed, time.Since(l.began).Round(time.Second), events, l.reads, len(l.jids), len(l.changes), l.refusals)
	resumed.report(t)
}

// The suite's own test: with a fault built into the ledger, its checks must fail.
func TestItCatchesAFaultyLedger(t *testing.T) {
	if *rounds > 0 {
		t.Skip("it is part of the short run")
	}
	faulty := filepath.Join(t.TempDir(), "ledger")
	if out, err := exec.Command("go", "build", "-tags=faulty", "-ldflags=-s", "-o", faulty, "jobledger/cmd/ledger").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	l := startLoad(newRig(t, faulty), *seed, 10*time.Millisecond)
	random := rand.New(rand.NewPCG(*seed, 0))
	uncaught := map[string]string{"a head that is leased": "missed a write", "a JID without the swap": "JID ranges is not linearizable: Illegal"}
	l.until("the suite to catch the faults", func() error {
		stall(l, random, func(...int) {})
		l.checkHistories()
		l.locked(func() {
			for fault, sign := range uncaught {
				if i := slices.IndexFunc(l.violations, func(v string) bool { return strings.Contains(v, sign) }); i >= 0 {
					t.Logf("%s, after %s: %s", fault, time.Since(l.began).Round(time.Second), l.violations[i])
					delete(uncaught, fault)
				}
			}
		})
		if len(uncaught) > 0 {
			return fmt.Errorf("no check has failed for %q", slices.Collect(maps.Keys(uncaught)))
		}
		return nil
	})
}
