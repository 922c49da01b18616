package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"jobledger/internal/display"
	"jobledger/internal/localjob"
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
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give a command after --")
			}
			return nil
		},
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

	// A long command lets go of the data directory: it may be suspended, and
	// would then block everyone.
	letGo := time.AfterFunc(time.Second, release)
	code, record := job.Run(a.stdin, a.stdout, a.stderr)
	if !letGo.Stop() {
		release() // returns when the timer's call has finished
		if c, release, err = a.connect(); err != nil {
			return err
		}
		defer release()
	}
	// The signal that ended the command must not stop its record.
	if _, err := c.Append(context.WithoutCancel(ctx), record); err != nil {
		err = fmt.Errorf("the command exited with %d, but job %s lacks its result: %w", code, jids[0], err)
		if code == 0 {
			return err
		}
		a.complain(err)
	} else if display.New(a.stderr).IsTerminal() {
		a.notef("recorded as job %s", jids[0])
	}
	return exitWith(code)
}
