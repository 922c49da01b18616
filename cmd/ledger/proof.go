package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/history/proof"
	"jobledger/internal/storage/datadir"
	"jobledger/internal/ui/terminal"
)

func (a *app) proofMakeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "make JID|last",
		Short: "Write one file that proves a job's events",
		Long: `Write one file with a job's events, a signed checkpoint, and the hashes that tie
them together. It holds the job's arguments and results, so share it with care.`,
		Example: `  ledger proof make 20260131120000000001 --output job.proof
  ledger proof make last > job.proof`,
		Args: oneArg("JID"),
	}
	output := cmd.Flags().StringP("output", "o", "", "`file` to write (default standard output)")
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		if *output == "" && a.screen.IsTerminal() {
			return usage("a proof is a file: name one with --output, or redirect it")
		}
		jid, err := c.Resolve(ctx, args[0], nil)
		if err != nil {
			return err
		}
		content, err := c.Proof(ctx, jid)
		if err != nil {
			return err
		} else if *output == "" {
			_, err = a.screen.Write(content)
			return err
		}
		if err := datadir.Replace(*output, content); err != nil {
			return api.Errorf(api.Invalid, "cannot write %s (%v): choose another --output", *output, err)
		}
		return nil
	})
	return cmd
}

func (a *app) proofCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE --key KEY",
		Short: "Check a proof with no ledger at hand, and print its events",
		Long: `Check that each event in a proof is in a tree that the key has signed, and print
them. It exits 1 if not. Take the key from somewhere else than the proof came.

A proof does not show that the job has no other events.`,
		Example: `  ledger proof check job.proof --key ledger.pub`,
		Args:    oneArg("proof file"),
	}
	key := cmd.Flags().String("key", "", "the ledger's public `key`, or its file, from 'ledger checkpoint --public-key'")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *key == "" {
			return usage("give --key, as 'ledger checkpoint --public-key' prints it")
		}
		text, err := os.ReadFile(args[0])
		if err != nil {
			return api.Errorf(api.Invalid, "%v: give a file that 'ledger proof make' wrote", err)
		}
		p, err := proof.Check(text, readKey(*key))
		if errors.Is(err, proof.ErrFalse) {
			return api.Errorf(kindFailed, "%s: %v", args[0], err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		doc := struct {
			JID    string      `json:"jid"`
			Origin string      `json:"origin"`
			Size   uint64      `json:"size"`
			Root   string      `json:"root"`
			Events []api.Event `json:"events"`
		}{p.JID, p.Checkpoint.Origin, p.Checkpoint.Size, p.Checkpoint.Root.String(), api.List(p.Events, api.EventOf)}
		return a.show(doc, nil, func() {
			a.screen.EventHeader()
			for _, e := range doc.Events {
				a.screen.Event(e)
			}
			a.screen.Linef("The proof holds: these events of job %s are among the first %d of %s.", terminal.Safe(doc.JID), doc.Size, terminal.Safe(doc.Origin))
		})
	}
	return cmd
}
