package faults

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/api"
	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
)

// A wound is done to a block of one stream on one NATS server, while that is down.
type wound struct {
	harm, stream string
	leads        bool
}

func (w wound) String() string {
	return fmt.Sprintf("%s in %s on %s", w.harm, w.stream, map[bool]string{true: "the leader", false: "a follower"}[w.leads])
}

const flipped, truncated, deleted = "a flipped bit", "a truncated block", "a deleted block"

func allWounds() (all []wound) {
	for _, stream := range []string{"LEDGER", "OBJ_LEDGER_ARCHIVE", "OBJ_LEDGER_BODIES", "KV_LEDGER_ARCHIVE", "KV_LEDGER_JIDS", "KV_LEDGER_TOKENS"} {
		for _, harm := range []string{flipped, truncated, deleted} {
			all = append(all, wound{harm, stream, true}, wound{harm, stream, false})
		}
	}
	return all
}

var shortWounds = []wound{{flipped, "LEDGER", true}, {truncated, "OBJ_LEDGER_ARCHIVE", false}, {deleted, "KV_LEDGER_ARCHIVE", true}}

// inflict damages one block, and says where.
func (w wound) inflict(dir string, random *rand.Rand) string {
	blocks := lt.Must(filepath.Glob(filepath.Join(dir, "jetstream/LEDGER/streams", w.stream, "msgs/*.blk")))
	blocks = slices.DeleteFunc(blocks, func(path string) bool { return lt.Must(os.Stat(path)).Size() == 0 })
	path := blocks[random.IntN(len(blocks))]
	content := lt.Must(os.ReadFile(path))
	// A bucket's file is mostly values that have been replaced.
	at := len(content) - 1 - random.IntN(len(content)>>(4*random.IntN(2))+1)%len(content)
	switch w.harm {
	case flipped:
		content[at] ^= 1 << random.IntN(8)
		lt.Check(os.WriteFile(path, content, 0o600))
	case truncated:
		lt.Check(os.Truncate(path, int64(at)))
	case deleted:
		lt.Check(os.Remove(path))
	}
	return fmt.Sprintf("%s of %d blocks, at byte %d of %d", filepath.Base(path), len(blocks), at, len(content))
}

// awaitReturn waits until a NATS server is back, though a damaged replica of it may never be.
// A flipped bit in a sequence can keep the whole server from starting. It is then emptied, as the manual says.
func (l *load) awaitReturn(i int) (emptied bool) {
	for began := time.Now(); l.health(i) != nil; time.Sleep(50 * time.Millisecond) {
		if time.Since(began) < 10*time.Second {
			continue
		} else if conn, err := l.connect(i); err == nil {
			conn.Close()
			break
		} else if time.Since(began) > 20*time.Second {
			l.Log("taking the steps:", l.nats[i].name, "does not start")
			l.empty(i, syscall.SIGKILL)
			return true
		}
	}
	return false
}

// empty starts a NATS server again without its store.
func (l *load) empty(i int, end syscall.Signal) {
	l.nats[i].End(end)
	lt.Check(os.RemoveAll(l.nats[i].dir))
	l.nats[i].Start()
}

// elect has a NATS server lead a stream. The ledger may overrule that at once.
func (l *load) elect(i int, stream string) {
	conn := l.awaitConnection(i)
	defer conn.Close()
	for range 5 {
		if l.leader(stream) == i {
			return
		}
		_, _ = conn.Request("$JS.API.STREAM.LEADER.STEPDOWN."+stream, fmt.Appendf(nil, `{"placement": {"preferred": "n%d"}}`, i), time.Second)
		time.Sleep(100 * time.Millisecond)
	}
}

// readBack reads the newest jobs and some of the others, each on all servers.
func (l *load) readBack(random *rand.Rand) {
	var all, ids []string
	l.locked(func() { all = slices.Sorted(maps.Keys(l.returns)) })
	for range 6 {
		ids = append(ids, all[random.IntN(len(all))])
	}
	for home := range 3 {
		var n int
		l.locked(func() { _, _ = fmt.Sscanf(l.latest[home], "w%d-%d", new(int), &n) })
		for back := range min(n, 3) {
			ids = append(ids, jobOf(home, (n-1-back)*jobSize))
		}
	}
	for _, id := range ids {
		for server := range 3 {
			l.until("a read of "+id, func() error { return l.read(server, id, 30*time.Second) })
		}
	}
}

// compare fails unless the replicas of a stream are equal. The ledger servers do not hear of it.
func (l *load) compare(name string) error {
	conn := l.awaitConnection(0)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(l.Context(), 30*time.Second)
	defer cancel()
	stream, err := streams.Ensure(ctx, lt.Must(jetstream.New(conn)), jetstream.StreamConfig{
		Name: name, AllowRollup: true, DenyDelete: true, MaxMsgsPerSubject: 1,
	})
	if err != nil {
		return err
	}
	// One server is harmed at a time, so what two lack has been removed.
	onMost := func(_ context.Context, flaws []streams.Flaw) ([]streams.Flaw, error) {
		return slices.DeleteFunc(flaws, func(f streams.Flaw) bool { return len(f.Faulty) > 1 }), nil
	}
	c, err := streams.Part{Stream: stream, Sound: func(*streams.Msg) bool { return true }, InUse: onMost}.Compare(ctx, streams.Unpaced)
	if err == nil && c.Absent != nil {
		err = fmt.Errorf("%v cannot be read", c.Absent)
	}
	if len(c.Flaws) > 0 {
		err = fmt.Errorf("%d flaws, such as %+v", len(c.Flaws), c.Flaws[0])
	}
	return err
}

// A harm is a wound as it was done.
type harm struct {
	wound
	victim int
	at     time.Time
}

func (h harm) explains(server int, loss string) bool {
	return h.victim == server && strings.Contains(loss, " "+h.stream+" ")
}

// awaitHealing waits until the replicas of the stream that was last harmed are equal. If the
// ledger does not heal a server, it takes the steps that the ledger prints.
func (l *load) awaitHealing(harmed []harm) (outcome string) {
	last := harmed[len(harmed)-1]
	victim, stream, since := last.victim, last.stream, last.at
	outcome = "found whole"
	began := time.Now()
	l.until("the replicas to be whole", func() error {
		unequal := cmp.Or(l.compare(stream), l.health(victim))
		for server := range 3 {
			var s api.Status
			if err := l.call(server, "GET /v1/status?quick=true", nil, &s); err != nil {
				return err
			}
			// An earlier harm may show only now: after a crash NATS cuts a block off at a bad record that was of no use.
			for i, n := range s.NATS {
				switch healed := n.Healed.Parse().After(since); {
				case healed && !slices.ContainsFunc(harmed, func(h harm) bool { return h.explains(i, n.Loss) }):
					l.Fatalf("server %d blames the wrong NATS server: %+v", server, n)
				case slices.ContainsFunc(harmed, func(h harm) bool { return h.explains(i, n.Damage) }) && strings.Contains(n.Steps, "empty its store") && unequal != nil && time.Since(began) > 25*time.Second:
					l.Log("taking the steps:", n.Damage)
					l.empty(i, syscall.SIGTERM)
					outcome, began = "emptied", time.Now()
				case healed && last.explains(i, n.Loss) && outcome == "found whole":
					outcome = "healed"
				}
			}
		}
		if unequal != nil {
			time.Sleep(time.Second)
		}
		return unequal
	})
	return outcome
}

func TestFaultsOfDisks(t *testing.T) {
	l := startLoad(newRig(t, ledgerBinary(), "--live-events", "1500"), *seed, 2*pace())
	random, outcomes := rand.New(rand.NewPCG(*seed, 1)), map[string]int{}
	l.writeLarge()
	l.until("a job of each writer", func() error {
		l.awaitWrite(time.Now(), 0)
		if l.jobs() < 7 {
			return fmt.Errorf("there are %d jobs", l.jobs())
		}
		return l.call(0, "POST /v1/archive", nil, nil)
	})
	var harmed []harm
	wounds := shortWounds
	if *rounds > 0 {
		wounds = slices.Repeat(allWounds(), 2**rounds)
		random.Shuffle(len(wounds), func(i, j int) { wounds[i], wounds[j] = wounds[j], wounds[i] })
	}
	for n, w := range wounds {
		if !strings.Contains(w.String(), *only) {
			continue
		}
		l.awaitWrite(time.Now(), 0)
		victim := l.leader(w.stream)
		if !w.leads {
			victim = others(victim)[random.IntN(2)]
		}
		// After a kill, NATS makes up for some of the damage from its replication log.
		end := syscall.SIGTERM
		if *rounds > 0 && random.IntN(2) == 1 {
			end = syscall.SIGKILL
		}
		l.nats[victim].End(end)
		t.Logf("%s %d: %s, n%d, %s: %s", time.Now().Format("15:04:05.000"), n+1, w, victim, end, w.inflict(l.nats[victim].dir, random))
		l.nats[victim].Start()
		struck := time.Now()
		emptied := l.awaitReturn(victim)
		back := time.Now()
		if w.leads {
			l.elect(victim, w.stream)
		}
		l.readBack(random)
		if random.IntN(4) == 0 {
			l.until("archiving", func() error { return l.call(random.IntN(3), "POST /v1/archive", nil, nil) })
		}
		l.report()
		if t.Failed() {
			return
		}
		harmed = append(harmed, harm{w, victim, struck})
		outcome := l.awaitHealing(harmed)
		if emptied {
			outcome = "emptied to start"
		}
		l.awaitHealth()
		outcomes[outcome]++
		t.Logf("back after %.1f s, and %s after %.1f s", back.Sub(struck).Seconds(), outcome, time.Since(struck).Seconds())
	}
	l.finish()
	l.checkHistories()
	l.checkServers()
	events := l.checkLog()
	l.report()
	t.Logf("seed %d, %s: %d events, %d reads; the damaged replica was %v", *seed, time.Since(l.began).Round(time.Second), events, l.reads, outcomes)
}
