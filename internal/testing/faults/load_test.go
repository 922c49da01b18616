package faults

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"jobledger/internal/api"
	"jobledger/internal/pause"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/subjects"
)

// A load is writers, JID callers, changers of the topology and readers on all
// servers at once, and what they were told.
type load struct {
	*rig
	began   time.Time
	pace    time.Duration
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu sync.Mutex
	// returns counts the acknowledged returns of each job. Its minions are m0, m1, …
	returns        map[string]int
	latest         [3]string // each writer's job
	refusals       []time.Duration
	jids, changes  []porcupine.Operation
	reads          int
	revoked        []string // secrets
	causes         []string // the states that have failed and passed
	violations     []string
	acknowledgedAt [3][]span // of writes, by the server that took them
}

type span struct {
	request  string
	from, to time.Time
}

const (
	jobSize = 25
	// A caller moves on to another server after this long.
	callerPatience = 2 * time.Second
)

// startLoad starts the workers, each of which rests for about pace between calls.
func startLoad(r *rig, seed uint64, pace time.Duration) *load {
	ctx, stop := context.WithCancel(r.Context())
	l := &load{rig: r, began: time.Now(), pace: pace, stop: stop, returns: map[string]int{}}
	r.until("a service", func() error {
		return r.call(0, "POST /v1/topology/changes", change("first", "add_service", "service_name", "web"), nil)
	})
	r.Cleanup(l.finish)
	for kind, work := range []func(context.Context, int, int, *rand.Rand){l.write, l.drawJIDs, l.changeTopology, l.expire, l.revoke, l.markNoCache, l.breakAndFix} {
		for home := range 3 {
			random := rand.New(rand.NewPCG(seed, uint64(3*kind+home)))
			l.workers.Go(func() {
				for n := 0; pause.For(ctx, time.Duration(random.Int64N(int64(2*pace)+1))); n++ {
					work(ctx, home, n, random)
				}
			})
		}
	}
	for home := range 3 {
		l.workers.Go(func() {
			for n := 0; pause.For(ctx, 2*pace); n++ {
				l.readLatest(home, n%3)
			}
		})
	}
	return l
}

func (l *load) finish() {
	l.stop()
	l.workers.Wait()
}

func (l *load) now() int64 { return int64(time.Since(l.began)) }

func (l *load) locked(fn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fn()
}

func (l *load) violate(format string, args ...any) {
	l.locked(func() {
		l.violations = append(l.violations, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
	})
}

// report fails the test with the violations so far.
func (l *load) report() {
	l.locked(func() {
		for _, violation := range l.violations {
			l.Error(violation)
		}
		l.violations = nil
	})
}

func (l *load) jobs() (n int) {
	l.locked(func() { n = len(l.returns) })
	return n
}

// insist repeats a write on server after server until it is acknowledged, as a
// spool does. So every write that is begun ends up in the log.
func (l *load) insist(home int, request string, body, into any) {
	// A write that is abandoned starts anew, so a large one needs time to get through.
	patience := callerPatience * time.Duration(1+len(lt.Must(json.Marshal(body)))/(512<<10))
	for i, deadline := home, time.Now().Add(3*time.Minute); ; i = (i + 1) % 3 {
		began := time.Now()
		err := l.callWithin(patience, i, request, body, into)
		if err == nil {
			l.acknowledged(i, request, began)
			return
		} else if isKind(err, api.Invalid, api.Damaged) || api.ErrorOf(err).Refused || l.Failed() || time.Now().After(deadline) {
			l.violate("%s %.200s: %v", request, fmt.Sprint(body), err)
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (l *load) acknowledged(server int, request string, began time.Time) {
	l.locked(func() { l.acknowledgedAt[server] = append(l.acknowledgedAt[server], span{request, began, time.Now()}) })
}

func isKind(err error, kinds ...api.Kind) bool { return slices.Contains(kinds, api.ErrorOf(err).Kind) }

func jobOf(home, n int) string { return fmt.Sprintf("w%d-%d", home, n/jobSize) }

func returnOf(jid, minion, fun string) api.Record {
	data, _ := ledger.ValueOf(map[string]any{"fun": fun, "return": jid + minion})
	return api.Record{Kind: subjects.Return, JID: jid, Minion: minion, Data: data}
}

// write reads each return back at once from any server, and goes on meanwhile.
func (l *load) write(_ context.Context, home, n int, random *rand.Rand) {
	l.insist(home, "POST /v1/events", returnOf(jobOf(home, n), fmt.Sprint("m", n%jobSize), "keep"), nil)
	l.locked(func() { l.returns[jobOf(home, n)], l.latest[home] = n%jobSize+1, jobOf(home, n) })
	server := random.IntN(3)
	l.workers.Go(func() { l.readLatest(server, home) })
}

// readLatest reads a writer's latest job.
func (l *load) readLatest(server, writer int) {
	var id string
	l.locked(func() { id = l.latest[writer] })
	if id != "" {
		_ = l.read(server, id, callerPatience) // a read may fail, but not be short
	}
}

// read reads a job from the log, from the views or from both.
func (l *load) read(server int, id string, patience time.Duration) error {
	var path string
	var least int
	l.locked(func() { path, least = []string{"", "/summary", "/returns"}[l.reads%3], l.returns[id] })
	var job struct {
		Counts  map[string]int
		Returns map[string]json.RawMessage
		Damage  []string // which is how the views make up for a short read of the log
	}
	if err := l.callWithin(patience, server, "GET /v1/jobs/"+id+path, nil, &job); err != nil && !isKind(err, api.NotFound, api.Damaged) {
		return err
	}
	l.locked(func() { l.reads++ })
	if got := max(job.Counts["ok"], len(job.Returns)); got < least || job.Damage != nil {
		l.violate("a read of %s%s on server %d missed a write: it has %d of %d, and the damage %q", id, path, server, got, least, job.Damage)
	}
	return nil
}

// revoke now and then ends a token that all servers have seen, and in between tries the last that were ended.
func (l *load) revoke(ctx context.Context, home, n int, random *rand.Rand) {
	var made api.Token
	if n%40 == 0 && l.callWithin(callerPatience, home, "POST /v1/tokens", api.TokenOrder{Role: "read"}, &made) == nil {
		for server := range 3 {
			_ = l.callAs(made.Secret, callerPatience, server, "GET /v1/minion-ids", nil, nil)
		}
		if l.call(home, "POST /v1/tokens/"+made.ID+"/revoke", struct{}{}, nil) == nil {
			l.locked(func() { l.revoked = append(l.revoked, made.Secret) })
		}
	}
	var recent []string
	l.locked(func() { recent = l.revoked[max(0, len(l.revoked)-6):] })
	if len(recent) > 0 && l.callAs(recent[random.IntN(len(recent))], callerPatience, home, "GET /v1/minion-ids", nil, nil) == nil {
		l.violate("server %d accepted a revoked token", home)
	}
	pause.For(ctx, 5*l.pace)
}

// uncached is a result that the log must not keep.
const uncached = "not for the log"

// markNoCache marks a job nocache on one server, and has it return on another.
func (l *load) markNoCache(ctx context.Context, home, n int, _ *rand.Rand) {
	id := fmt.Sprintf("n%d-%d", home, n)
	data, _ := ledger.ValueOf(map[string]any{"fun": "keep", "return": uncached})
	l.insist(home, "POST /v1/events", api.Record{Kind: subjects.NoCache, JID: id}, nil)
	l.insist((home+1)%3, "POST /v1/events", api.Record{Kind: subjects.Return, JID: id, Minion: "m0", Data: data}, nil)
	pause.For(ctx, 25*l.pace)
}

// expire writes jobs that the closers and the retention rule of all servers race for.
func (l *load) expire(ctx context.Context, home, n int, _ *rand.Rand) {
	data, _ := ledger.ValueOf(map[string]any{"fun": "drop", "minions": []string{"silent"}})
	l.insist(home, "POST /v1/events", api.Record{Kind: subjects.Publish, JID: fmt.Sprintf("x%d-%d", home, n), Data: data}, nil)
	pause.For(ctx, 5*time.Second)
}

// writeLarge writes a return that is too big for a message.
func (l *load) writeLarge() {
	id, noise := "l"+cryptorand.Text(), make([]byte, 3<<20)
	lt.Must(cryptorand.Read(noise))
	data, _ := ledger.ValueOf(map[string]any{"fun": "keep", "return": id + "m0", "padding": noise})
	l.insist(0, "POST /v1/events", api.Record{Kind: subjects.Return, JID: id, Minion: "m0", Data: data}, nil)
	l.locked(func() { l.returns[id] = 1 })
}

// ballast writes a few megabytes, which a replica takes longer to store than to receive.
func (l *load) ballast(server int) {
	id, noise := "b"+cryptorand.Text(), make([]byte, 900<<10)
	for i := range 8 {
		lt.Must(cryptorand.Read(noise))
		data, _ := ledger.ValueOf(map[string]any{"fun": "drop", "return": noise})
		l.insist(server, "POST /v1/events", api.Record{Kind: subjects.Return, JID: id, Minion: fmt.Sprint(i), Data: data}, nil)
	}
}

// drawJIDs asks for long ranges, which run ahead of the clock: all servers have
// the same, and it alone would keep single JIDs in order.
func (l *load) drawJIDs(_ context.Context, home, _ int, random *rand.Rand) {
	var got api.JIDs
	called := l.now()
	if l.callWithin(callerPatience, home, fmt.Sprint("POST /v1/jids?count=", 1+random.IntN(jid.MaxCount/2)), nil, &got) == nil {
		op := porcupine.Operation{ClientId: home, Call: called, Return: l.now(), Output: [2]string{got.JIDs[0], got.JIDs[len(got.JIDs)-1]}}
		l.locked(func() { l.jids = append(l.jids, op) })
		l.acknowledged(home, "POST /v1/jids", l.began.Add(time.Duration(called)))
	}
}

// A range is legal if it lies above all before it. One whose answer was lost was never used.
var jidModel = porcupine.Model{
	Init: func() any { return "" },
	Step: func(last, _, output any) (bool, any) {
		return output.([2]string)[0] > last.(string), output.([2]string)[1]
	},
}

func change(id, op, key, value string) api.Change {
	data, _ := ledger.ValueOf(map[string]any{"op": op, "args": map[string]string{"service_id": "s", key: value}})
	return api.Change{Attribution: api.Attribution{ID: id}, Ops: []ledger.Value{data}}
}

// changeTopology adds a unit, or counts them by the revision.
func (l *load) changeTopology(ctx context.Context, home, n int, _ *rand.Rand) {
	op := porcupine.Operation{ClientId: home, Input: n%2 == 0, Call: l.now()}
	if id := fmt.Sprintf("u%d-%d", home, n); n%2 == 0 {
		var got struct{ Results []int }
		l.insist(home, "POST /v1/topology/changes", change(id, "add_service_unit", "unit_id", id), &got)
		if got.Results == nil {
			return
		}
		op.Output = got.Results[0]
	} else if got := (api.Pillar{}); l.callWithin(callerPatience, home, "GET /v1/topology/pillar/m", nil, &got) == nil {
		op.Output = int(got.Revision) - 1
	} else {
		return
	}
	op.Return = l.now()
	l.locked(func() { l.changes = append(l.changes, op) })
	pause.For(ctx, 2*l.pace)
}

// The state is the number of units, which is also the next sequence.
var topologyModel = porcupine.Model{
	Init: func() any { return 0 },
	Step: func(units, adds, output any) (bool, any) {
		if adds.(bool) {
			return output == units, units.(int) + 1
		}
		return output == units, units
	},
}
