package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/source/ansible"
	"jobledger/internal/storage/datadir"
)

func (a *app) ansibleSendCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "send [FILE...]",
		Short: "Send the Ansible runs that wait in the spool",
		Long: `Send the runs that wait in the spool for this ledger, and print their JIDs. The
next run of Ansible would send them too. Name the files of runs that were meant
for another address. Each is deleted once the ledger has it.`,
		Example: `  ledger ansible send
  ledger ansible send ~/.ansible/ledger/*/*.jsonl`,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, paths []string) error {
			for _, path := range paths {
				if _, err := os.Stat(path); err != nil {
					return usage("%v: name a file under ~/.ansible/ledger", err)
				}
			}
			if len(paths) == 0 {
				paths = ansible.Spool{Dir: ansible.SpoolDir(a.where)}.Journals()
			}
			jids, err := ansible.Send(ctx, c, paths)
			if len(jids) == 0 && err == nil {
				a.notef("no run waits for %s", a.where)
			}
			return a.show(api.JIDs{JIDs: append([]string{}, jids...)}, err, func() { a.screen.Lines(strings.Join(jids, "\n")) })
		}),
	}
}

// ansibleRecordCommand is what the callback starts. It prints one line when Ansible need not wait any longer.
func (a *app) ansibleRecordCommand() *cobra.Command {
	return &cobra.Command{
		Use: "record", Short: "Record the run that the callback reports on standard input", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.stderr = io.Discard
			where, isDir, err := a.locate()
			if err != nil {
				return err
			}
			patience := 2 * time.Second
			if _, err := os.Stat(filepath.Join(where, datadir.Socket)); isDir && err != nil {
				patience = 5 * time.Second // no server runs, so the ledger must be opened first
			}
			var once sync.Once
			recorder := ansible.Recorder{Spool: ansible.Spool{Dir: ansible.SpoolDir(where), Connect: a.connect}, Patience: patience}
			recorder.Done = func(jid string, err error) {
				answer := map[string]string{"jid": jid}
				if err != nil {
					answer["warning"] = err.Error()
				}
				once.Do(func() { _ = writeJSON(a.stdout, answer) }) // Ansible may be gone
			}
			recorder.Record(cmd.Context(), a.stdin)
			return nil
		},
	}
}
