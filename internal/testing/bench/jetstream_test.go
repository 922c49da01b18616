//go:build linux

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/api"
	"jobledger/internal/daemon"
	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/subjects"
)

// senders is how many batches are under way at once, for each contender.
const senders = 2

func inBatches(records []api.Record, send func([]api.Record)) {
	batches := make(chan []api.Record)
	var running sync.WaitGroup
	for range senders {
		running.Go(func() {
			for batch := range batches {
				send(batch)
			}
		})
	}
	for batch := range slices.Chunk(records, api.MaxBatch) {
		batches <- batch
	}
	close(batches)
	running.Wait()
}

// smallJobs returns the records of jobs with 999 returns each.
func (f *fleet) smallJobs(count int) (records []api.Record) {
	for range count {
		records = append(records, f.job(small, 0, api.MaxBatch-1).records()...)
	}
	return records
}

func (s *server) ingest(b *testing.B, batch []api.Record) {
	for _, receipt := range lt.Must(s.AppendBatch(b.Context(), batch)) {
		if receipt.Outcome != ledger.Stored {
			panic(fmt.Sprintf("%+v", receipt))
		}
	}
}

// BenchmarkIngest sends batches to a ledger until they can be read from its views, and
// the same data on the same subjects to a bare stream, in both ways that NATS has.
func BenchmarkIngest(b *testing.B) {
	binary := lt.Binary()
	b.Run("embedded", func(b *testing.B) { raceIngest(b, "embedded", serve(b, binary), lt.Embedded(b), 1) })
	b.Run("cluster", func(b *testing.B) {
		urls, monitors := natsCluster(b)
		js := connect(b, urls)
		raceIngest(b, "three replicas", serve(b, binary, "--nats", urls, "--nats-monitor", monitors), js, 3)
	})
}

func raceIngest(b *testing.B, where string, s *server, js jetstream.JetStream, replicas int) {
	const jobs = 30
	describeMachine(b)
	ctx, f := b.Context(), newFleet()
	stream := lt.Must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare.>"}, Replicas: replicas, AllowAtomicPublish: true}))
	bare := func(send func([]*nats.Msg)) func(int) float64 {
		return func(int) float64 {
			records, before := f.smallJobs(jobs), lt.Must(stream.Info(ctx)).State.LastSeq
			speed := rate(len(records), func() {
				inBatches(records, func(batch []api.Record) {
					msgs := make([]*nats.Msg, len(batch))
					for i, r := range batch {
						msgs[i] = &nats.Msg{Subject: "bare." + subjects.Subject{Kind: r.Kind, JID: r.JID, Minion: r.Minion}.String(), Data: r.Data}
					}
					send(msgs)
				})
			})
			if stored := lt.Must(stream.Info(ctx)).State.LastSeq - before; stored != uint64(len(records)) {
				b.Fatalf("the bare stream has %d of %d", stored, len(records))
			}
			return speed
		}
	}
	rates := race("Batch ingest, "+where, "events a second",
		contender{"ledger", func(int) float64 {
			records := f.smallJobs(jobs)
			speed := rate(len(records), func() {
				inBatches(records, func(batch []api.Record) { s.ingest(b, batch) })
				s.awaitReady(b)
			})
			for batch := range slices.Chunk(records, api.MaxBatch) {
				j := lt.Must(s.Job(ctx, batch[0].JID, nil))
				for _, r := range batch[1:] {
					if got := j.Minions[r.Minion].Value; !slices.Equal(got, r.Data.Get("return")) {
						b.Fatalf("%s has returned %s", r.Minion, got)
					}
				}
			}
			return speed
		}},
		contender{"JetStream, pipelined", bare(func(msgs []*nats.Msg) { pipeline(js, msgs) })},
		contender{"JetStream, atomic", bare(func(msgs []*nats.Msg) { commit(js.Conn(), msgs) })},
	)
	verdict("ledger against the better", rates["ledger"].median()/max(rates["JetStream, pipelined"].median(), rates["JetStream, atomic"].median()), 0.5)
}

func pipeline(js jetstream.JetStream, msgs []*nats.Msg) {
	var acks []jetstream.PubAckFuture
	for _, msg := range msgs {
		acks = append(acks, lt.Must(js.PublishMsgAsync(msg)))
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			panic(err)
		}
	}
}

func commit(conn *nats.Conn, msgs []*nats.Msg) {
	id := nats.NewInbox()
	for i, msg := range msgs {
		msg.Header = (nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)}})
		if i < len(msgs)-1 {
			lt.Check(conn.PublishMsg(msg))
			continue
		}
		msg.Header.Set("Nats-Batch-Commit", "1")
		var ack struct{ Error *jetstream.APIError }
		lt.Check(json.Unmarshal(lt.Must(conn.RequestMsg(msg, time.Minute)).Data, &ack))
		if ack.Error != nil {
			panic(ack.Error)
		}
	}
}

// BenchmarkRebuild folds a log into all views, beside a consumer that only counts it.
func BenchmarkRebuild(b *testing.B) {
	b.Run("small", func(b *testing.B) { raceRebuild(b, small, 100) })
	b.Run("highstates", func(b *testing.B) { raceRebuild(b, stateRun, 10) })
}

func raceRebuild(b *testing.B, k kind, jobs int) {
	ctx, f := b.Context(), newFleet()
	defer runtime.KeepAlive(make([]byte, 64<<20)) // `ledger serve` leaves as much room for garbage
	log, js := lt.Log(b)
	for range jobs {
		lt.Must(log.AppendAll(ctx, api.List(f.job(k, 0, api.MaxBatch-1).records(), ledgerRecord)))
	}
	events := jobs * api.MaxBatch
	store := lt.Must(projections.Open(b.TempDir(), log, projections.Options{Views: daemon.Views}))
	defer store.Close()
	lt.Check(store.Sync(ctx))
	var spent []float64
	rates := race("Rebuilding the views from returns of "+k.name, "events a second",
		contender{"ledger", func(int) float64 {
			before := cpuTime()
			speed := rate(events, func() { lt.Check(store.Rebuild(ctx)) })
			spent = append(spent, 1000*millis(cpuTime()-before)/float64(events))
			if c := lt.Must(job.CountAll(ctx, store)).Verdicts; c[job.OK]+c[job.Changed]+c[job.Failed] != events-jobs {
				b.Fatalf("the views have %v", c)
			}
			return speed
		}},
		contender{"a bare consumer", func(int) float64 {
			return rate(events, func() {
				messages := lt.Must(lt.Must(js.OrderedConsumer(ctx, "LEDGER", jetstream.OrderedConsumerConfig{})).Messages(jetstream.PullMaxMessages(5000)))
				defer messages.Stop()
				for range events {
					lt.Must(messages.Next())
				}
			})
		}},
	)
	fmt.Printf("  an event costs the ledger and its NATS %s µs of CPU time\n", sampleOf(spent))
	compare(rates, "ledger", "a bare consumer", 0.4)
}

// cpuTime returns what this process has used.
func cpuTime() time.Duration {
	var used syscall.Rusage
	lt.Check(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// BenchmarkJIDs has 32 callers draw JIDs from one allocator, and from a loop that reads a key and swaps it.
func BenchmarkJIDs(b *testing.B) {
	ctx, js := b.Context(), lt.Embedded(b)
	allocator, kv := lt.Must(jid.Open(ctx, js, jid.Options{})), lt.Must(streams.KeyValue(ctx, js, "PLAIN", 1))
	lt.Must(kv.PutString(ctx, "last", "0"))
	draw := func(each int, next func(context.Context) (string, error)) func(int) float64 {
		return func(int) float64 {
			drawn := make([]string, 32*each)
			speed := rate(len(drawn), func() {
				var callers sync.WaitGroup
				for share := range slices.Chunk(drawn, each) {
					callers.Go(func() {
						for i := range share {
							share[i] = lt.Must(next(ctx))
						}
					})
				}
				callers.Wait()
			})
			slices.Sort(drawn)
			if len(slices.Compact(drawn)) != 32*each {
				b.Fatal("a JID was drawn twice")
			}
			return speed
		}
	}
	rates := race("JIDs, 32 callers", "JIDs a second",
		contender{"ledger", draw(1000, allocator.Next)},
		contender{"a plain swap loop", draw(20, func(ctx context.Context) (string, error) {
			for {
				last := lt.Must(kv.Get(ctx, "last"))
				next := strconv.Itoa(lt.Must(strconv.Atoi(string(last.Value()))) + 1)
				if _, err := kv.Update(ctx, "last", []byte(next), last.Revision()); !streams.Taken(err) {
					return next, err
				}
			}
		})},
	)
	compare(rates, "ledger", "a plain swap loop", 20)
}
