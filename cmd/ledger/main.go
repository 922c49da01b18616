// Command ledger records a fleet's jobs, serves them, and reads them back.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"jobledger/internal/source/localjob"
)

func main() {
	// A closed pipe must be an error, not a death with the data directory open.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	code := execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	if code == exitInterrupted && ctx.Err() != nil && localjob.InForeground() {
		// A shell ends its loop or script on Ctrl-C only if the command died of it.
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
		time.Sleep(time.Second)
	}
	os.Exit(code)
}
