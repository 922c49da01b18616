package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/daemon"
	"jobledger/internal/pause"
	"jobledger/internal/source/localjob"
	"jobledger/internal/ui/terminal"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a local command as a recorded job",
		Long: `Run a local command as a recorded job, and pass its input, output and exit code
through. The command finds its JID in LEDGER_JID.

If the job cannot be recorded, the command is not started.`,
		Example: `  ledger run -- uname -a
  ledger run -- sh -c 'apt-get update && apt-get -y upgrade'`,
		Args: needArgs("a command after --", func(args []string) bool { return len(args) > 0 }),
		RunE: func(cmd *cobra.Command, argv []string) error { return a.run(cmd.Context(), argv) },
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (a *app) run(ctx context.Context, argv []string) error {
	c, release, err := a.connect()
	if err != nil {
		return err
	}
	defer release()
	jids, err := c.JIDs(ctx, 1)
	if err != nil {
		return err
	}
	job := localjob.New(jids[0], argv)
	if _, err := c.Append(ctx, job.Publish()); err != nil {
		return err
	}

	// The signal that ends the command must not stop its record.
	ctx = context.WithoutCancel(ctx)
	running, ended := context.WithCancel(ctx)
	var heartbeat sync.WaitGroup
	stillOpen := true
	heartbeat.Go(func() {
		// A long command lets go of the data directory, so that it blocks nobody.
		if pause.For(running, time.Second) {
			release()
			stillOpen = false
			a.reportAlive(running, job)
		}
	})
	code, record, outputErr := job.Run(a.stdin, a.stdout, a.stderr)
	ended()
	heartbeat.Wait()
	if !stillOpen {
		if c, release, err = a.connect(); err != nil {
			return err
		}
		defer release()
	}

	if _, err = c.Append(ctx, record); err != nil {
		err = fmt.Errorf("the command exited with %d, but job %s lacks its result: %w", code, jids[0], err)
	} else if outputErr != nil {
		err = api.Errorf(kindFailed, "the command's output is only in job %s: %v", jids[0], outputErr)
	} else if terminal.New(a.stderr).IsTerminal() {
		a.notef("recorded as job %s", jids[0])
	}
	if code == 0 {
		return err
	} else if err != nil {
		a.printError(err)
	}
	return exitWith(code)
}

// aliveEvery is a third of the default time after which a minion is missing.
var aliveEvery = daemon.Default.Silence / 3

// reportAlive keeps a long job from being declared missing. If it fails, the
// return is still recorded, as late.
func (a *app) reportAlive(ctx context.Context, job localjob.Job) {
	for pause.For(ctx, aliveEvery) {
		if c, release, err := a.connect(); err == nil {
			if jids, err := c.JIDs(ctx, 1); err == nil {
				_, _ = c.Append(ctx, job.Alive(jids[0]))
			}
			release()
		}
	}
}
