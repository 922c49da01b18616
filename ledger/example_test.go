package ledger_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"jobledger/embedded"
	"jobledger/ledger"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "ledger")
	defer os.RemoveAll(dir)
	nats, err := embedded.Start(dir, embedded.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer nats.Close()
	l, err := ledger.Open(ctx, nats.JetStream(), ledger.Options{})
	if err != nil {
		log.Panic(err)
	}

	for _, value := range []string{"up", "up", "down"} {
		receipt, err := l.Return(ctx, "deploy-42", "web01", ledger.Result{Value: value})
		fmt.Println(receipt.Seq, receipt.Outcome, err)
	}
	for e, err := range l.Read(ctx, ledger.Filter{JID: "deploy-42"}) {
		fmt.Println(e.Minion, e.Data, err)
	}
	// Output:
	// 1 stored <nil>
	// 1 duplicate <nil>
	// 2 conflict <nil>
	// web01 {"return":"up","retcode":0} <nil>
	// web01 {"return":"down","retcode":0} <nil>
}
