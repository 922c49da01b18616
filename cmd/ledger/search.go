package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/ui/terminal"
)

func (a *app) searchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search TEXT",
		Short: "Find a text in arguments, output, messages and diffs",
		Long: `Find a text in the arguments, output, messages and diffs of all jobs, in the archive
too. Case is ignored, and the text is no pattern. Each return counts once.

It prints hits as it finds them, newest first, so you can interrupt it when you
have seen enough. It reads all history unless you give --since or --until.`,
		Example: `  ledger search 'no space left'
  ledger search openssl --fun 'pkg.*' --since 30d
  ledger search -- --force`,
		Args: oneArg("text, in quotes if it has spaces"),
	}
	f := a.listFilter(cmd, 100)
	f.text("minion", "minion", "only the minions with this `id` or glob")
	f.text("fun", "fun", "only functions that match this `glob`")
	f.time("since", "since", "only at or after this `time`")
	f.time("until", "until", "only before this `time`")
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, args []string) error {
		f.query.Set("text", args[0])
		return a.search(ctx, c, f)
	})
	return cmd
}

func (a *app) search(ctx context.Context, c *client.Client, f *filter) (err error) {
	var page api.Hits
	var pages, found, lost int
	progress := terminal.New(a.stderr).Status
	for page, err = range c.Search(ctx, f.query, f.limit) {
		progress("")
		if err != nil {
			break
		}
		a.printHits(page.Items, pages == 0, found)
		pages, found, lost = pages+1, found+len(page.Items), lost+page.Lost
		if err = a.screen.Flush(); err != nil {
			break
		}
		progress(fmt.Sprintf("searched %.0f%%, and found %d", 100*page.Progress, found))
	}
	progress("")
	if a.json && pages > 0 { // so that an interrupted search is still an array
		a.screen.Linef("]")
	}
	switch {
	case err != nil:
	case lost > 0:
		err = api.Errorf(api.Damaged, "the log has lost events, which could not be searched: see ledger status")
	case page.Next != "":
		a.notef("there may be more than %d; --limit 0 goes on", found)
	case found == 0 && !a.csv:
		a.notef("nothing has that text")
	}
	return err
}

func (a *app) printHits(hits []api.Hit, first bool, earlier int) {
	if !a.json {
		a.screen.Hits(hits, first)
		return
	}
	if first {
		_ = a.screen.WriteByte('[') // Flush reports it
	}
	for i, hit := range hits {
		var line strings.Builder
		_ = writeJSON(&line, hit) // to memory
		_, _ = a.screen.WriteString(strings.Repeat(",", min(earlier+i, 1)) + strings.TrimSpace(line.String()))
	}
}
