package main

import (
	"context"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/pause"
	"jobledger/internal/ui/terminal"
	"jobledger/projections/job"
)

const (
	// appearTime is how long a wait without --timeout allows a job to appear,
	// so that a mistyped JID does not hang a script.
	appearTime = 10 * time.Second
	pollTime   = 30 * time.Second
)

func (a *app) jobWaitCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait JID|last",
		Short: "Wait until no minion is pending, then show the job",
		Long: `Wait until every expected minion has returned or is missing, then show the job.
It may start before, between or after the returns, and misses none.

It exits 0 if the job is ok, 1 if it failed, 4 if time ran out or minions are
missing, and 3 if the job did not appear (in ten seconds, without --timeout).`,
		Example: `  salt --async '*' state.apply && ledger job wait last --timeout 10m`,
		Args:    oneArg("JID"),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if timeout > 0 {
				c.WaitUntil = time.Now().Add(timeout)
			}
			jid, err := c.Resolve(ctx, args[0], nil)
			if err != nil {
				return err
			}
			hide := a.showProgress(ctx, c, jid)
			j, err := wait(ctx, c, jid, a.resultsFor(terminal.Auto), timeout)
			hide()
			if err == nil {
				defer j.Close()
				err = a.showJob(ctx, j, terminal.Auto)
			}
			switch {
			case mayAppear(err):
				return fmt.Errorf("%w; check the JID, or wait longer with --timeout", err)
			case err != nil:
				return err
			case j.Status == job.StatusRunning:
				return api.Errorf(kindTimeout, "after %s, %d of %d minions have not returned", timeout, j.Counts[job.Pending], len(j.Minions))
			case j.Status == job.StatusFailed:
				return api.Errorf(kindFailed, "the job failed on %d of %d minions", j.Counts[job.Failed], len(j.Minions))
			case j.Status == job.StatusIncomplete:
				return api.Errorf(kindMissing, "%d of %d minions are missing", j.Counts[job.Missing], len(j.Minions))
			}
			return nil
		}),
	}
	durationFlag(cmd, &timeout, "timeout", "give up after this `duration`, such as 90s (default 0: never)")
	return cmd
}

// showProgress draws a bar on standard error, if that is a terminal, until hide
// is called.
func (a *app) showProgress(ctx context.Context, c *client.Client, jid string) (hide func()) {
	screen := terminal.New(a.stderr)
	if !screen.IsTerminal() || a.json {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var drawing sync.WaitGroup
	drawing.Go(func() {
		defer screen.Status("")
		for began := time.Now(); pause.For(ctx, 150*time.Millisecond); {
			summary, _ := c.Summary(ctx, jid) // the wait itself reports failures
			screen.Progress(summary, time.Since(began))
		}
	})
	return func() { cancel(); drawing.Wait() }
}

func wait(ctx context.Context, c *client.Client, jid string, filter url.Values, timeout time.Duration) (*client.Job, error) {
	deadline := time.Now().Add(timeout)
	for step := appearTime; ; step = pollTime {
		until, last := time.Now().Add(step), false
		if timeout > 0 && deadline.Before(until) {
			until, last = deadline, true
		}
		j, complete, err := c.Wait(ctx, jid, filter, until)
		if complete || last || err != nil && (timeout == 0 || !mayAppear(err)) {
			return j, err
		}
		j.Close()
	}
}

// mayAppear reports whether err is that of a job which the ledger has not had yet.
func mayAppear(err error) bool {
	return err != nil && api.ErrorOf(err).Kind == api.NotFound && !api.ErrorOf(err).Removed
}
