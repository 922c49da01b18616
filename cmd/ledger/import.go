package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/client"
	"jobledger/internal/saltevents"
)

// maxBadLines is how many bad lines are named, so that a wrong file does not
// fill the screen.
const maxBadLines = 20

func (a *app) importCommand() *cobra.Command {
	var master string
	cmd := &cobra.Command{
		Use:   "import PATH|-",
		Short: "Take in a file of Salt events",
		Long: `Take in the job events in the output of 'salt-run state.event', from a file or a
live pipe. Importing the same events again adds nothing. When the input ends,
minions that never returned for its old jobs are declared missing.

A bad line is named and the rest are imported; the exit code is then 1. It is 2
if no line is an event.`,
		Example: `  ledger import docs/examples/events.txt
  salt-run state.event | ledger import -`,
		Args: one("file, or - for standard input"),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if args[0] == "-" {
				return a.importEvents(ctx, c, "standard input", a.stdin, master)
			}
			file, err := os.Open(args[0])
			if err != nil {
				return failure(api.Invalid, "%v: give a file of Salt events", err)
			}
			defer file.Close()
			return a.importEvents(ctx, c, args[0], file, master)
		}),
	}
	cmd.Flags().StringVar(&master, "master", "master", "`id` to record runner and wheel jobs under, since their events name none")
	return cmd
}

func (a *app) importEvents(ctx context.Context, c *client.Client, name string, r io.Reader, master string) error {
	var first string
	im := &saltevents.Importer{Client: c, Master: master}
	im.OnBad = func(line int, err error) {
		if first == "" {
			first = fmt.Sprintf("line %d: %v", line, err)
		} else if im.Report.Bad <= maxBadLines {
			a.notef("%s: line %d: %v", name, line, err)
		}
	}
	err := im.Import(ctx, r)
	report := im.Report
	if report.Understood() == 0 && report.Bad > 0 {
		return failure(api.Invalid, "%s holds no Salt events; give the output of 'salt-run state.event' (%s)", name, first)
	}
	if report.Understood() == 0 && err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if a.json {
		_ = a.printJSON(report) // a failure to write is reported at the end
	} else {
		a.screen.Linef("%d stored, %d already there, %d conflicts, %d not about jobs, %d bad",
			report.Stored, report.Duplicates, report.Conflicts, report.Ignored, report.Bad)
		if report.Missing > 0 {
			a.screen.Linef("Returns that never came, now marked missing: %d", report.Missing)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w; it is safe to import it again", name, err)
	}
	if report.Bad > 0 {
		return failure(kindFailed, "%s: %s; bad lines: %d; mend them and import the file again", name, first, report.Bad)
	}
	return nil
}
