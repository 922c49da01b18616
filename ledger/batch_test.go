package ledger_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

// returnsOf returns enough returns of a job for one atomic batch.
func returnsOf(jid, data string) (records []ledger.Record) {
	for i := range 10 {
		records = append(records, ledger.Record{Kind: subjects.Return, JID: jid, Minion: fmt.Sprint("m", i), Data: lt.JSON(data)})
	}
	return records
}

func ofJob(jid string, kind subjects.Kind, data string) []ledger.Record {
	return []ledger.Record{{Kind: kind, JID: jid, Data: lt.JSON(data)}}
}

func TestABatchIsItsRecordsOneByOne(t *testing.T) {
	t.Parallel()
	const one, two = `{"return":1}`, `{"return":2}`
	rules := ledger.Redaction{Results: []string{"vault.*"}}
	batches := [][]ledger.Record{
		returnsOf("new", one),
		slices.Concat(returnsOf("twice", one), returnsOf("twice", one), returnsOf("twice", two)),
		slices.Concat(returnsOf("beside", one), returnsOf("new", two), returnsOf("new", one)),
		slices.Concat(returnsOf("archived", one), returnsOf("archived", two)),
		slices.Concat(returnsOf("erased", two), returnsOf("after", one)),
		slices.Concat(returnsOf("uncached", one)[:1], ofJob("uncached", subjects.NoCache, `{}`), returnsOf("uncached", one)[1:]),
		slices.Concat(ofJob("masked", subjects.Publish, `{"fun":"vault.read"}`), returnsOf("masked", one)),
		slices.Concat(returnsOf("trimmed", one), returnsOf("trimmed", `{"return":"VALUE_TRIMMED"}`)),
	}
	story := func(t *testing.T, js jetstream.JetStream, replicas int, send func(*ledger.Log, []ledger.Record) []ledger.Receipt) (lines []string) {
		log := lt.Must(ledger.Open(t.Context(), js, ledger.Options{Replicas: replicas, Redaction: rules}))
		send(log, slices.Concat(returnsOf("archived", one), returnsOf("erased", one)))
		lt.Must(log.Remove(t.Context(), ledger.Removal{Kind: subjects.Erase, JIDs: []string{"erased"}, Reason: "a test"}))
		lt.Check(log.Archive(t.Context(), 21))
		for _, batch := range batches {
			lines = append(lines, fmt.Sprint(send(log, batch)))
		}
		for _, e := range lt.Events(t, log, ledger.Filter{After: 21}) {
			lines = append(lines, fmt.Sprint(e.Seq, e.Kind, e.JID, e.Minion, e.Data, e.Redacted))
		}
		return lines
	}
	want := story(t, lt.Embedded(t), 1, func(log *ledger.Log, records []ledger.Record) (receipts []ledger.Receipt) {
		for _, r := range records {
			receipts = append(receipts, lt.Must(log.Append(t.Context(), r)))
		}
		return receipts
	})
	for replicas, js := range map[int]jetstream.JetStream{1: lt.Embedded(t), 3: lt.NewCluster(t).JS[1]} {
		var atOnce bool
		got := story(t, js, replicas, func(log *ledger.Log, records []ledger.Record) []ledger.Receipt {
			receipts := lt.Must(log.AppendAll(t.Context(), records))
			for m := range log.Storage().Messages(t.Context(), ledger.Filter{JID: "new"}) {
				atOnce = atOnce || m.Header["Nats-Batch-Id"] != nil
			}
			return receipts
		})
		if !slices.Equal(got, want) || !atOnce {
			t.Errorf("%d replicas, stored at once: %t\n%s\nwant\n%s", replicas, atOnce, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func TestABatchStopsAtARefusal(t *testing.T) {
	t.Parallel()
	log, _ := lt.Log(t)
	receipts, err := log.AppendAll(t.Context(), slices.Concat(returnsOf("a", `{}`), ofJob("", subjects.Publish, `{}`), returnsOf("b", `{}`)))
	if head := lt.Must(log.Head(t.Context())); len(receipts) != 10 || head != 10 || !errors.Is(err, ledger.ErrInvalid) {
		t.Errorf("%d receipts, %d events, %v", len(receipts), head, err)
	}
}

func TestRacingBatchesCountOnce(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, log *ledger.Log, _ jetstream.JetStream) {
		for job := range 5 {
			var writers sync.WaitGroup
			for range 4 {
				writers.Go(func() { lt.Must(log.AppendAll(t.Context(), returnsOf(fmt.Sprint(job), `{"return":1}`))) })
			}
			writers.Wait()
		}
		if n := len(lt.Events(t, log, ledger.Filter{})); n != 50 {
			t.Errorf("%d events, want 50", n)
		}
	})
}

func TestAMarkerHoldsAtOnceOnAnotherServer(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	other := reopen(t, js)
	for job := range 5 {
		jid := fmt.Sprint(job)
		lt.Must(other.Append(t.Context(), returnsOf(jid, `{"return":1}`)[0]))
		if marker := ofJob(jid, subjects.NoCache, `{}`); job%2 == 0 {
			lt.Must(log.Append(t.Context(), marker[0]))
		} else {
			lt.Must(log.AppendAll(t.Context(), marker))
		}
		receipt := lt.Must(other.Append(t.Context(), returnsOf(jid, `{"return":1}`)[1]))
		if e := lt.Must(log.Event(t.Context(), receipt.Seq)); e.Data.Get("return") != nil {
			t.Errorf("a return after the marker is kept: %s", e.Data)
		}
	}
}
