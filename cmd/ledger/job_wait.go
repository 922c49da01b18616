package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/client"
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
		Use:   "wait JID",
		Short: "Wait until every minion has returned, then show the job",
		Long: `Wait until every expected minion has returned, then show the job.

It may start before, between or after the returns, and misses none. It exits 0
if the job is ok, 1 if it failed, 4 if time ran out, and 3 if the job did not
appear (within ten seconds, when there is no --timeout).`,
		Example: `  ledger job wait "$(salt --async '*' state.apply | awk '{print $NF}')" --timeout 10m`,
		Args:    one("JID"),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			j, err := wait(ctx, c, args[0], timeout)
			if err == nil {
				err = a.printJob(j)
			}
			switch {
			case err != nil:
				return err
			case j.Status == job.StatusRunning:
				return failure(kindTimeout, "after %s, %d of %d minions have not returned", timeout, j.Counts[job.Pending], len(j.Minions))
			case j.Status == job.StatusFailed:
				return failure(kindFailed, "the job failed on %d of %d minions", j.Counts[job.Failed], len(j.Minions))
			}
			return nil
		}),
	}
	durationFlag(cmd, &timeout, "timeout", "give up after this `duration`, such as 90s (default never)")
	return cmd
}

func wait(ctx context.Context, c *client.Client, jid string, timeout time.Duration) (api.Job, error) {
	deadline := time.Now().Add(timeout)
	for step := appearTime; ; step = pollTime {
		until, last := time.Now().Add(step), false
		if timeout > 0 && deadline.Before(until) {
			until, last = deadline, true
		}
		j, complete, err := c.Wait(ctx, jid, until)
		mayAppear := err != nil && timeout > 0 && api.ErrorOf(err).Kind == api.NotFound
		if complete || last || err != nil && !mayAppear {
			return j, err
		}
	}
}
