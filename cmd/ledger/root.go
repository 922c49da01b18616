package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/daemon"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/storage/datadir"
	"jobledger/internal/ui/terminal"
)

// An app is what all commands share: the streams and the global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	screen         *terminal.Screen

	data, server string
	json, csv    bool
	// where is the server or the directory that connect chose.
	where string
	local atomic.Pointer[daemon.LocalClient]
	// started is set once cobra has accepted the command line.
	started bool
}

// execute runs a command line, and returns its exit code.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, screen: terminal.New(stdout)}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		// Parsing may have stopped before it came to --json.
		a.json = a.json || slices.Contains(args, "--json")
		err = usage("%s (see '%s --help')", strings.Join(strings.Fields(err.Error()), " "), cmd.CommandPath())
	}
	if flushErr := a.screen.Flush(); flushErr != nil {
		err = fmt.Errorf("write the output: %w", flushErr)
	}
	return a.report(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "ledger",
		Short: "The system of record for a fleet's jobs",
		Long: `The system of record for a fleet's jobs: who ran what where, and what came back.

Commands use --server, or else the server on the data directory. Where none
runs, they open the ledger in that directory themselves.

Exit codes: 0 success; 1 the job or the check failed; 2 bad usage or input;
3 not found; 4 time ran out or minions are missing; 5 the ledger is unavailable.`,
		Example: `  ledger run -- uname -a
  ledger job list
  ledger serve`,
		Version:          api.Version,
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { a.started = true },
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", "", "data `directory` (LEDGER_DATA; default /var/lib/ledger for root, else ~/.local/state/ledger)")
	flags.StringVar(&a.server, "server", "", "`URLs` of servers, with commas: http(s)://… with LEDGER_TOKEN, or unix:///… (LEDGER_SERVER)")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	root.AddCommand(
		a.serveCommand(), a.runCommand(), a.jidCommand(), a.importCommand(), a.replayCommand(), a.versionCommand(),
		a.statusCommand(), a.doctorCommand(), a.manCommand(), a.checkpointCommand(), a.archiveCommand(), a.eraseCommand(), a.redactCommand(), a.backupCommand(), a.restoreCommand(), a.repairCommand(),
		group("proof", "Make and check offline proofs of jobs", a.proofMakeCommand(), a.proofCheckCommand()),
		group("job", "Find, read and follow jobs", a.jobListCommand(), a.jobShowCommand(), a.jobWaitCommand(), a.jobWatchCommand(), a.jobDiffCommand(), a.jobTargetsCommand()),
		a.changesCommand(), a.searchCommand(), group("state", "See each state across the fleet", a.stateListCommand(), a.stateShowCommand()),
		group("minion", "See each minion's standing and history", a.minionListCommand(), a.minionShowCommand(), a.minionRetireCommand()),
		group("ansible", "Deliver the runs of Ansible", a.ansibleSendCommand(), a.ansibleRecordCommand()),
		group("notify", "List and test the receivers of notifications", a.notifyListCommand(), a.notifyTestCommand()),
		group("token", "Create, list and revoke the API's tokens", a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand()),
		group("topology", "Declare the fleet's shape, and see its health", a.topologyPlanCommand(), a.topologyApplyCommand(),
			a.topologyChangeCommand(), a.topologyExportCommand(), a.topologyImportCommand(), a.topologyShowCommand(),
			a.topologyTargetsCommand(), a.topologyLogCommand()),
	)
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.RunE = showHelp
	return root
}

// group returns a command that only holds others. It runs, so that cobra
// refuses a subcommand that does not exist instead of exiting 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: showHelp}
	cmd.AddCommand(commands...)
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// oneArg accepts exactly one argument, and names it when it is missing.
func oneArg(name string) cobra.PositionalArgs {
	return needArgs("one "+name, func(args []string) bool { return len(args) == 1 && args[0] != "" })
}

// needArgs says what to give, unless the arguments will do.
func needArgs(what string, willDo func(args []string) bool) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if !willDo(args) {
			return fmt.Errorf("give %s", what)
		}
		return nil
	}
}

func (a *app) directory() (string, error) {
	if dir := cmp.Or(a.data, os.Getenv("LEDGER_DATA")); dir != "" {
		return filepath.Abs(dir)
	}
	return datadir.Default()
}

// servers returns the URLs to use, or "" for a directory. A flag beats a variable, and a server beats a directory.
func (a *app) servers() string {
	if a.server == "" && a.data == "" {
		return os.Getenv("LEDGER_SERVER")
	}
	return a.server
}

// locate returns the URLs of the ledger's servers, or else its directory.
func (a *app) locate() (where string, isDir bool, err error) {
	if urls := a.servers(); urls != "" {
		return urls, false, nil
	}
	where, err = a.directory()
	return where, true, err
}

// connect returns a client, and a function that lets go of the ledger.
func (a *app) connect() (*client.Client, func(), error) {
	where, isDir, err := a.locate()
	if err != nil {
		return nil, nil, err
	}
	a.where = where
	if !isDir {
		c, err := client.New(where, os.Getenv("LEDGER_TOKEN"))
		if err != nil {
			return nil, nil, err
		} else if err := c.TrustFile(os.Getenv("LEDGER_CA_FILE")); err != nil {
			return nil, nil, usage("LEDGER_CA_FILE must name a file of certificates in PEM: %v", err)
		}
		return c, c.Close, nil
	}
	// Warnings tell of damage. With --json, standard error holds only failures.
	logger := slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if a.json {
		logger = slog.New(slog.DiscardHandler)
	}
	local := daemon.NewLocalClient(where, logger)
	a.releaseOnSuspend(local)
	c := client.Through(local.Dial)
	return c, func() { c.Close(); local.Close() }, nil
}

// An action is the body of a command that needs the ledger.
type action func(ctx context.Context, c *client.Client, args []string) error

// withClient connects for an action.
func (a *app) withClient(body action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if a.csv && a.json {
			return usage("give --csv or --json, not both")
		} else if a.csv {
			a.screen.UseCSV()
		}
		c, release, err := a.connect()
		if err != nil {
			return err
		}
		sometimes := rate.Sometimes{Interval: 10 * time.Second}
		c.OnWait = func(reason error) { sometimes.Do(func() { a.notef("waiting: %v", reason) }) }
		defer release()
		return body(cmd.Context(), c, args)
	}
}

// show prints the answer to a call, as JSON or else for people, unless it failed.
func (a *app) show(doc any, err error, forPeople func()) error {
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(doc)
	}
	forPeople()
	return nil
}

// printJSON prints doc on one line.
func (a *app) printJSON(doc any) error { return writeJSON(a.screen, doc) }

func writeJSON(w io.Writer, doc any) error {
	encoded, err := msgpack.Marshal(doc)
	if err == nil {
		_, err = w.Write(append(msgpack.AppendJSON(nil, encoded), '\n'))
	}
	return err
}

// notef tells a person something beside the output. With --json, standard
// error holds only failures.
func (a *app) notef(format string, args ...any) {
	if !a.json {
		_ = a.screen.Flush() // its error is reported at the end
		_, _ = fmt.Fprintln(a.stderr, "ledger:", terminal.Safe(fmt.Sprintf(format, args...)))
	}
}
