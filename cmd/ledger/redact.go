package main

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/encoding/input"
)

func (a *app) redactCommand() *cobra.Command {
	var order api.Redaction
	var fromStdin bool
	cmd := &cobra.Command{
		Use:   "redact --reason TEXT",
		Short: "Take secrets out of stored history, and keep the jobs",
		Long: `Apply today's redaction rules to all stored events, or with --stdin remove the one
value that is read there. The secrets leave the log, the archive, every server's
views and the next backup. Earlier checkpoints still verify, and the redaction is
itself an event, with its reason and without the value.

It reads the whole log. If it changes anything, each server then folds its views
again. A redaction cannot be undone, so look at --dry-run first. If it is
interrupted, run it again.`,
		Example: `  ledger redact --dry-run
  ledger redact --reason 'apply the new rules after the upgrade'
  ledger redact --reason INC-42 --stdin < leaked-password.txt`,
		Args: cobra.NoArgs,
	}
	send := a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		done, err := c.Redact(ctx, order)
		return a.show(done, err, func() { a.screen.Redacted(done) })
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if strings.TrimSpace(order.Reason) == "" && !order.DryRun {
			return usage("give a --reason, which stays in the ledger")
		}
		order.User = currentUser()
		if fromStdin {
			if order.Value, err = readValue(a.stdin); err != nil {
				return err
			} else if lines := strings.Count(order.Value, "\n") + 1; lines > 1 {
				a.notef("these %d lines are taken as one value; for several secrets, run the command once for each", lines)
			}
		}
		return send(cmd, args)
	}
	cmd.Flags().StringVar(&order.Reason, "reason", "", "`text` that says why, and stays in the ledger")
	cmd.Flags().BoolVar(&fromStdin, "stdin", false, "remove the one value that is read from standard input")
	cmd.Flags().BoolVar(&order.DryRun, "dry-run", false, "list the jobs and paths, and change nothing")
	return cmd
}

const maxValue = 64 << 10

// readValue leaves out the space and the line breaks around a value, which echo and editors add.
func readValue(from io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(from, maxValue+1))
	value := strings.TrimSpace(string(input.Text(text)))
	if err == nil && (value == "" || len(text) > maxValue) {
		err = usage("--stdin needs one value of at most %d KiB on standard input", maxValue>>10)
	}
	return value, err
}
