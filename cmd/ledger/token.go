package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/ui/terminal"
)

func (a *app) tokenCreateCommand() *cobra.Command {
	var order api.TokenOrder
	var minions []string
	cmd := &cobra.Command{
		Use:   "create [NAME] --role ROLE|--minion ID",
		Short: "Create a token, and print it this once",
		Long: `Create a token for all servers, and print it. Only its hash is kept. No two
active tokens have the same name.

  read     read everything, results included, unless --minions or --no-results
           narrow that
  write    for a Salt master: also allocate JIDs and write any job's events
  admin    also change the topology, manage history, and create tokens
  --minion write that minion's returns, and nothing else`,
		Example: `  ledger token create salt01 --role write
  ledger token create grafana --role read --expires 90d
  ledger token create web-team --role read --minions 'web*'
  ledger token create noc --role read --no-results
  ledger token create --minion web01`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if order.Role == "" && order.Minion == "" {
				return usage("give --role read, write or admin, or --minion ID")
			} else if len(args) > 0 {
				order.Name = args[0]
			}
			order.User = currentUser()
			for _, globs := range minions {
				for glob := range strings.SplitSeq(globs, ",") {
					order.Minions = append(order.Minions, strings.TrimSpace(glob))
				}
			}
			t, err := c.CreateToken(ctx, order)
			return a.show(t, err, func() {
				a.screen.Linef("%s", terminal.Safe(t.Secret))
				a.notef("this is the token %s, with the role %s; it cannot be shown again", t.ID, t.Role)
			})
		}),
	}
	cmd.Flags().StringVar(&order.Role, "role", "", "its `role`: read, write or admin")
	cmd.Flags().StringVar(&order.Minion, "minion", "", "the `id` of the one minion whose returns it may write")
	cmd.Flags().StringArrayVar(&minions, "minions", nil, "let a read token see only the minions that match these `globs`, with commas")
	cmd.Flags().BoolVar(&order.NoResults, "no-results", false, "let a read token see verdicts and state names, but no output or arguments")
	cmd.Flags().StringVar(&order.Expires, "expires", "", "`duration` after which it ends, such as 90d (default never)")
	return cmd
}

func (a *app) tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tokens, those that have ended too",
		Example: `  ledger token list`,
		Args:    cobra.NoArgs,
	}
	f := a.listFilter(cmd, 0)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		return printList(a, f, c.Tokens(ctx, f.query, f.oneMore()), a.screen.Tokens, "no tokens yet; see: ledger token create --help")
	})
	return cmd
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID|NAME",
		Short:   "End a token, on all servers",
		Example: `  ledger token revoke grafana`,
		Args:    oneArg("token's id or name"),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			t, err := c.RevokeToken(ctx, args[0], currentUser())
			return a.show(t, err, func() { a.screen.Linef("No server accepts the token %s any more.", terminal.Safe(t.ID)) })
		}),
	}
}
