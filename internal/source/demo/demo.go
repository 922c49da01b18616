// Package demo simulates a Salt fleet, through the API as a master would use it.
// Nothing runs anywhere: each result is made up, and says so in its origin.
package demo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/pause"
	"jobledger/internal/result"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/subjects"
)

const master = "simulated-master"

// A Simulation is a fleet that writes to one ledger.
type Simulation struct {
	client *client.Client
	random *rand.Rand
	began  time.Time
	// commits holds when the made-up state tree has moved.
	commits []time.Time
	release int
	// planned are the records that have yet to be written.
	planned []api.Record
	past    atomic.Pointer[[]mark]
}

// A mark is an event of the made-up past.
type mark struct {
	at  time.Time
	seq uint64
}

// New returns a simulation that has written nothing.
func New(c *client.Client) *Simulation {
	now := time.Now()
	return &Simulation{client: c, random: rand.New(rand.NewPCG(1, 1)), began: now, release: 10, commits: []time.Time{now.Add(-badCommit)}}
}

// Start declares the fleet, and records its last 30 hours.
func (s *Simulation) Start(ctx context.Context) error {
	file := api.FleetFile{File: "the simulated fleet", Text: fleetFile()}
	file.User = "simulation"
	if _, err := s.client.Apply(ctx, file); err != nil {
		return err
	}
	for turn, at := 0, s.began.Add(-30*time.Hour); at.Before(s.began.Add(-5 * time.Minute)); turn, at = turn+1, at.Add(12*time.Minute) {
		s.round(turn, at.Add(s.upTo(time.Minute)), time.Minute)
	}
	s.retry(s.began.Add(-4 * time.Minute))
	past, err := s.write(ctx, s.began)
	s.past.Store(&past)
	return err
}

// TimeOf returns when an event of the made-up past occurred, or zero for any other event.
func (s *Simulation) TimeOf(seq uint64) time.Time {
	if past := s.past.Load(); past != nil {
		if i, found := slices.BinarySearchFunc(*past, seq, func(m mark, seq uint64) int { return cmp.Compare(m.seq, seq) }); found {
			return (*past)[i].at
		}
	}
	return time.Time{}
}

// SeqAt returns the last event that had occurred by a time of the made-up past,
// or 0 for any other time.
func (s *Simulation) SeqAt(t time.Time) uint64 {
	past := s.past.Load()
	if past == nil || t.After(s.began) {
		return 0
	}
	if n := sort.Search(len(*past), func(i int) bool { return (*past)[i].at.After(t) }); n > 0 {
		return (*past)[n-1].seq
	}
	return 0
}

// Run keeps jobs running until ctx ends.
func (s *Simulation) Run(ctx context.Context) error {
	for turn, next := 0, time.Now(); pause.For(ctx, time.Second/5); {
		if now := time.Now(); now.After(next) {
			s.round(turn, now, 20*time.Second)
			turn, next = turn+1, now.Add(34*time.Second)
		}
		if _, err := s.write(ctx, time.Now()); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// write appends what has occurred by a time, in order.
func (s *Simulation) write(ctx context.Context, now time.Time) (written []mark, _ error) {
	slices.SortStableFunc(s.planned, func(a, b api.Record) int { return cmp.Compare(a.Occurred, b.Occurred) })
	due, _ := slices.BinarySearchFunc(s.planned, api.TimeOf(now), func(r api.Record, t api.Time) int { return cmp.Compare(r.Occurred, t) })
	for batch := range slices.Chunk(s.planned[:due], api.MaxBatch) {
		receipts, err := s.client.AppendBatch(ctx, batch)
		if err != nil {
			return nil, err
		}
		for i, r := range receipts {
			if r.Error != nil {
				return nil, r.Error
			}
			written = append(written, mark{batch[i].Occurred.Parse(), r.Seq})
		}
	}
	s.planned = slices.Delete(s.planned, 0, due)
	return written, nil
}

func (s *Simulation) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

// A job is what an operator asks.
type job struct {
	fun, target, user string
	args              []any
	metadata          object
	// A state run is a test, or installs a release if that is not 0.
	test    bool
	release int
}

var errands = []job{
	{fun: "test.ping", target: "*", user: "monitoring"},
	{fun: "cmd.run", target: "db*", user: "oncall", args: []any{"check-disk /var/log"}},
	{fun: "pkg.version", target: "[aw]*", user: "security", args: []any{"openssl"}},
	{fun: "service.restart", target: "worker0[1-4]", user: "oncall", args: []any{"shop-worker"}},
}

// round plans what the operators do in one turn. Each job takes about a pace.
func (s *Simulation) round(turn int, at time.Time, pace time.Duration) {
	apply := job{fun: "state.apply", user: "root"}
	apply.target = []string{"[a-bd-z]*", "w*", "[adlqs]*"}[turn%3]
	if turn%7 == 1 {
		s.rollout(at.Add(pace), pace/2)
	}
	s.plan(apply, at, 2*pace)
	s.plan(errands[s.random.IntN(len(errands))], at.Add(pace/3), pace)
	if turn%3 == 1 {
		s.plan(job{fun: "state.apply", target: "cache*", user: "audit", test: true, args: []any{object{"__kwarg__": true, "test": true}}}, at.Add(pace*2/3), pace)
	}
}

// plan plans a job that starts at a time, and reports whether it will go well.
func (s *Simulation) plan(j job, at time.Time, takes time.Duration) (well bool) {
	id, well := jid.Format(at), true
	load := object{"jid": id, "fun": j.fun, "arg": append([]any{}, j.args...), "tgt": j.target, "tgt_type": "glob", "user": j.user}
	if j.metadata != nil {
		load["metadata"] = j.metadata
	}
	var asked, silent []string
	for _, m := range matching(j.target) {
		asked = append(asked, m.id)
		if s.troubled(m, silence, at) {
			silent, well = append(silent, m.id), false
			continue
		}
		value, retcode := s.answer(j, m, at)
		well = well && retcode == 0
		data := object{"id": m.id, "jid": id, "fun": j.fun, "fun_args": load["arg"], "return": value, "retcode": retcode, "success": retcode == 0}
		if result.RunsStates(j.fun) {
			data[result.RevisionKey] = s.revision(at)
		}
		s.record(subjects.Return, id, m.id, at.Add(takes/10+s.upTo(takes*8/10)), data)
	}
	load["minions"] = asked
	s.record(subjects.Publish, id, "", at, load)
	if silent != nil {
		s.record(subjects.Missing, id, "", at.Add(takes), object{"minions": silent, "reason": "did not answer a probe"})
	}
	return well
}

// rollout plans a release, service by service. It stops at one that fails.
func (s *Simulation) rollout(at time.Time, takes time.Duration) {
	const fun = "runner.ledger.rollout"
	id, report, well := jid.Format(at), object{}, true
	s.release++
	s.commits = append(s.commits, at)
	args := []any{"app", object{result.KeywordsKey: true, "pillar": object{"release": fmt.Sprint("2.", s.release)}}}
	s.record(subjects.Publish, id, "", at, object{"fun": fun, "arg": []any{"deploy"}, "tgt": master, "user": "deploy", "minions": []string{master},
		"metadata": object{"release": fmt.Sprint("2.", s.release)}})
	for _, target := range []string{"api*", "worker*", "web*", "lb*"} {
		service := matching(target)[0].service
		report[service] = "blocked"
		if well {
			at = at.Add(time.Millisecond)
			step := object{result.RolloutKey: object{"parent": id, "service": service, "label": service + " step 1"}}
			well = s.plan(job{fun: "state.apply", target: target, user: "deploy", args: args, metadata: step, release: s.release}, at, takes)
			at, report[service] = at.Add(takes), map[bool]string{true: "ok", false: "failed"}[well]
		}
	}
	s.record(subjects.Return, id, master, at, object{"fun": fun, "return": object{"fun": fun, "return": report, "success": well}})
}

// retry plans a highstate, and another on the minions on which that fails.
func (s *Simulation) retry(at time.Time) {
	s.plan(job{fun: "state.apply", target: "web*", user: "oncall"}, at, time.Minute)
	s.plan(job{fun: "state.apply", target: locked, user: "oncall", metadata: object{result.RetryKey: jid.Format(at)}}, at.Add(2*time.Minute), time.Minute)
}

// revision makes up the commit that the states had at a time.
func (s *Simulation) revision(at time.Time) result.Revision {
	earlier := slices.DeleteFunc(slices.Clone(s.commits), at.Before)
	commit := fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, len(earlier))))
	return result.Revision{States: result.Tree{Commit: commit, Fingerprint: commit[28:]}}
}

func (s *Simulation) record(kind subjects.Kind, id, minion string, at time.Time, data object) {
	value, _ := ledger.ValueOf(data) // plain values always encode
	s.planned = append(s.planned, api.Record{Kind: kind, JID: id, Minion: minion, Occurred: api.TimeOf(at), Origin: "simulation", Master: master, Data: value})
}
