package objects_test

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	lt "jobledger/internal/ledgertest"
	"jobledger/internal/objects"
)

// A cluster can lose a consumer in silence, and a list that waited for one would stop all archiving.
func TestAListNeedsNoConsumer(t *testing.T) {
	ctx, js := t.Context(), lt.Embedded(t)
	stream := lt.Must(js.CreateStream(ctx, jetstream.StreamConfig{
		Name: "OBJ_B", Subjects: []string{"$O.B.C.>", "$O.B.M.>"}, AllowRollup: true, MaxConsumers: 1,
	}))
	lt.Must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "the-only-one"}))
	bucket := lt.Must(objects.Open(ctx, js, "B", 1))
	put := func(name, owner string) objects.Ref { return lt.Must(bucket.Put(ctx, name, owner, []byte(name))) }
	check := func(want ...objects.Ref) {
		t.Helper()
		if got := lt.Must(bucket.List(ctx, func(owner string) bool { return owner == "ours" })); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	check()
	first, _, last := put("a", "ours"), put("b", "theirs"), put("c", "ours")
	check(first, last)
	lt.Check(bucket.Delete(ctx, first))
	check(last)
}
