package job_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"jobledger/embedded"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections/job"
)

// With your own NATS, pass jetstream.New(conn) in place of server.JetStream().
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "ledger")
	defer os.RemoveAll(dir)
	server, err := embedded.Start(dir, embedded.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()
	jids, _ := jid.Open(ctx, server.JetStream(), jid.Options{})
	l, _ := ledger.Open(ctx, server.JetStream(), ledger.Options{})

	id, _ := jids.Next(ctx)
	minions := []string{"web01", "web02"}
	_, _ = l.Publish(ctx, id, ledger.Call{Fun: "test.ping", Target: "web*", User: "alice", Minions: minions})
	for _, minion := range minions {
		go func() { _, _ = l.Return(ctx, id, minion, ledger.Result{Value: true}) }()
	}

	j, err := job.Wait(ctx, l, id)
	fmt.Println(j.Status, j.Minions["web01"].Return, j.Minions["web02"].Return, err)
	// Output: ok true true <nil>
}
