package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

// The log is longer than what is read ahead, and one of its events is heavier than that.
func TestBatchesHaveEachEventOnceAndInOrder(t *testing.T) {
	t.Parallel()
	log, _ := lt.Log(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	const count, heavy = 40, 20
	var records []ledger.Record
	for i := range count {
		size := i % 4 * 100 << 10
		if i+1 == heavy {
			size = 4 << 20
		}
		data := lt.Must(ledger.ValueOf(map[string]any{"return": []byte(strings.Repeat("\x00", size))}))
		records = append(records, ledger.Record{Kind: subjects.Return, JID: "J", Minion: fmt.Sprint(i), Data: data})
	}
	lt.Must(log.AppendAll(ctx, records))

	var seq uint64
	var ended error
	for batch, err := range log.FollowBatches(ctx, ledger.Filter{}, func(e *ledger.Event) { e.Origin = "prepared" }) {
		ended = err
		for _, e := range batch {
			if e.Seq != seq+1 || e.Origin != "prepared" || !reflect.DeepEqual(e.Data, records[seq].Data) || e.Seq == heavy && len(batch) > 1 {
				t.Fatalf("event %d of %q follows %d, in a batch of %d", e.Seq, e.Origin, seq, len(batch))
			}
			seq++
		}
		if seq == count {
			cancel()
		}
	}
	if seq != count || !errors.Is(ended, context.Canceled) {
		t.Errorf("it ended after %d events with %v", seq, ended)
	}
}
