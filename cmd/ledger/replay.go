package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
	"jobledger/internal/api/server"
	"jobledger/internal/history"
	"jobledger/internal/storage/eventlog"
)

func (a *app) replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Print the events of the log, audit them, or rebuild the views",
		Long: `Print the events of the log in order, up to where it ended when replay began.
With --json, each event is a line that holds all its data.

A time is an age such as 2h or 7d, today, yesterday, a date, a date and time in
the local zone, or RFC 3339. It is compared with when each event occurred.

--verify reads everything again. It checks that no event is missing, that the
log extends each --checkpoint, and that the views are what folding it gives. It
exits 1 and names the damage if not.`,
		Example: `  ledger replay --since 2h --minion web01
  ledger replay --user alice --kind publish --follow
  ledger replay --verify --checkpoint kept.checkpoint
  ledger replay --from /backup/ledger --verify
  ledger replay --rebuild`,
		Args: cobra.NoArgs,
	}
	f := newFilter(cmd).limited(0)
	f.text("jid", "jid", "only the events of this `job`, or of the last")
	f.text("minion", "minion", "only the returns of the minion with this `id`")
	f.text("user", "user", "only the events of this `user`'s jobs and erasures")
	f.texts("kind", "kind", "only this `kind`: publish, return, expect, missing, nocache, erase, expire, topology, token, gap, retire or redact; several with commas")
	f.time("since", "since", "only events at or after this `time`")
	f.time("until", "until", "only events before this `time`")
	f.text("after", "after", "only events after this `sequence`")
	f.text("through", "through", "only events up to and including this `sequence`")
	f.toggle("follow", "follow", "true", "go on printing events as they are recorded")
	var v verification
	flags := cmd.Flags()
	from := flags.String("from", "", "read the backup in this `directory`, with no ledger")
	verify := flags.Bool("verify", false, "audit the whole log and the views")
	flags.StringArrayVar(&v.files, "checkpoint", nil, "`file` of a checkpoint that the log must extend; may be repeated")
	flags.StringVar(&v.key, "key", "", "public `key`, or its file, that must have signed the checkpoints")
	rebuild := flags.Bool("rebuild", false, "throw the views away and fold the whole log again")

	run := func(ctx context.Context, c *client.Client, _ []string) error {
		switch {
		case *rebuild:
			views, err := c.Rebuild(ctx)
			return a.show(views, err, func() {
				a.screen.Linef("Rebuilt the views from %d events; %d set aside.", views.Position, views.SetAside)
			})
		case *verify:
			return a.verify(ctx, c, v, *from)
		}
		return a.replay(ctx, c, f)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch offline := flags.Changed("from"); {
		case (*rebuild || *verify) && (len(f.query) > 0 || f.limit > 0):
			return usage("--rebuild and --verify take the whole log, and no filter")
		case *rebuild && (*verify || offline), offline && f.query.Has("follow"):
			return usage("--rebuild and --follow need a ledger, and --rebuild goes alone")
		case !*verify && (v.files != nil || v.key != ""):
			return usage("--checkpoint and --key go with --verify")
		case offline && *from == "":
			return usage("--from is empty: give the directory of a backup")
		case !offline:
			return a.withClient(run)(cmd, args)
		}
		backup, err := eventlog.OpenBackup(cmd.Context(), history.BackupIn(*from))
		if err != nil {
			return fmt.Errorf("%s: %w", *from, err)
		}
		return run(cmd.Context(), client.InProcess(server.ForBackup(cmd.Context(), backup)), args)
	}
	return cmd
}

func (a *app) replay(ctx context.Context, c *client.Client, f *filter) error {
	if err := f.resolve(ctx, c); err != nil {
		return err
	}
	printed, following := 0, f.query.Has("follow")
	for e, err := range c.Events(ctx, f.query, f.limit) {
		switch {
		case err != nil:
		case a.json:
			err = a.printJSON(e)
		default:
			if printed == 0 {
				a.screen.EventHeader()
			}
			a.screen.Event(e)
		}
		printed++
		if err == nil && (printed%100 == 0 || following) {
			err = a.screen.Flush() // notices a closed pipe
		}
		if err != nil {
			return err
		}
	}
	if printed == 0 {
		a.notef("no events")
	}
	// A filter by job passes over holes. A backup has no status.
	if f.query.Has("jid") {
		if s, err := c.Status(ctx); err == nil && len(s.Damage) > 0 {
			a.notef("the ledger is damaged, so events of this job may be missing: see ledger status")
		}
	}
	return nil
}
