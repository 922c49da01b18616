package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/source/saltimport"
	"jobledger/internal/ui/terminal"
	"jobledger/ledger"
)

func (a *app) importCommand() *cobra.Command {
	var master string
	cmd := &cobra.Command{
		Use:   "import PATH|-",
		Short: "Take in a local_cache directory or a file of Salt events",
		Long: `Take in Salt's history: the directory of a local_cache (jobs, or the cachedir
above it), or the job events in the output of 'salt-run state.event', from a
file or a live pipe. It also takes objects with "tag" and "data", as JSON lines
or as one array. Importing the same again adds nothing, which is also how to
resume. Minions that never returned for old jobs are declared missing.

A bad line or a damaged file is named and the rest are imported; the exit code
is then 1. It is 2 if PATH holds neither events nor a cache.`,
		Example: `  ledger import /var/cache/salt/master --master salt01_master
  ledger import docs/examples/events.txt
  salt-run state.event | ledger import -`,
		Args: oneArg("directory or file, or - for standard input"),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			run := a.newImport(args[0], &saltimport.Importer{Client: c, Master: master})
			if args[0] == "-" {
				run.name = "standard input"
				return run.end(run.Events(ctx, a.stdin))
			}
			file, err := os.Open(args[0])
			if err != nil {
				return api.Errorf(api.Invalid, "%v: give a local_cache directory or a file of Salt events", err)
			}
			defer file.Close()
			if info, err := file.Stat(); err != nil || !info.IsDir() {
				return run.end(run.Events(ctx, file))
			}
			cache, err := saltimport.OpenCache(args[0])
			if err != nil {
				return api.Errorf(api.Invalid, "%v", err)
			}
			run.isCache = true
			return run.end(run.Cache(ctx, cache))
		}),
	}
	cmd.Flags().StringVar(&master, "master", "", "`id` of the master whose history this is; without it, runner events go under \"master\"")
	return cmd
}

// An importRun tells a person how an import goes.
type importRun struct {
	*saltimport.Importer
	app     *app
	stderr  *terminal.Screen
	name    string
	isCache bool
	// bad holds the first bad lines or files, and printed counts those that have been.
	bad     []string
	printed int
	shown   time.Time // when progress last was
}

// maxProblems bounds the problems that are kept in memory.
const maxProblems = 1000

func (a *app) newImport(name string, im *saltimport.Importer) *importRun {
	run := &importRun{Importer: im, app: a, stderr: terminal.New(a.stderr), name: name, shown: time.Now()}
	im.OnBad, im.OnProgress = run.onBad, run.onProgress
	return run
}

func (r *importRun) onBad(where string, err error) {
	text := fmt.Sprintf("%s: %v", where, err)
	if len(r.bad) < maxProblems {
		r.bad = append(r.bad, text)
		r.printBad()
	} else if r.printBad() {
		r.app.notef("%s", text)
	}
}

// printBad prints the problems so far, once the input has proved to be Salt's: a
// wrong file must not fill the screen. It reports whether that is so.
func (r *importRun) printBad() bool {
	if !r.isCache && !r.Report.IsSalts() {
		return false
	}
	r.clear()
	for ; r.printed < len(r.bad); r.printed++ {
		r.app.notef("%s", r.bad[r.printed])
	}
	return true
}

// onProgress redraws a terminal's line, and adds one to a log now and then.
func (r *importRun) onProgress(done float64) {
	r.printBad()
	text := fmt.Sprintf("%d stored, %d already there", r.Report.Stored, r.Report.Duplicates)
	if done >= 0 {
		text = fmt.Sprintf("%.0f%% of the cache: %s", 100*done, text)
	}
	switch {
	case r.app.json:
	case r.stderr.IsTerminal():
		r.stderr.Status(text)
	case done == 1, done >= 0 && time.Since(r.shown) > 5*time.Second:
		r.shown = time.Now()
		r.app.notef("%s", text)
	}
}

func (r *importRun) clear() {
	if !r.app.json {
		r.stderr.Status("")
	}
}

func (r *importRun) end(err error) error {
	r.printBad()
	r.clear()
	switch nothing := !r.Report.IsSalts(); {
	case nothing && err != nil:
		return fmt.Errorf("%s: %w", r.name, err)
	case nothing && r.Report.Bad > 0 && !r.isCache:
		return api.Errorf(api.Invalid, "%s holds no Salt events; give the output of 'salt-run state.event' (%s)", r.name, r.bad[0])
	case nothing && r.Report.Bad == 0:
		r.app.notef("%s is empty", r.name)
	}
	r.print()
	switch {
	case errors.Is(err, ledger.ErrInvalid):
		return api.Errorf(kindFailed, "%s: %v; what came before is imported", r.name, err)
	case err != nil:
		return fmt.Errorf("%s: %w; it is safe to import it again", r.name, err)
	case r.Report.Bad > 0 && r.isCache:
		return api.Errorf(kindFailed, "%s has damaged files: %d, the first being %s; the rest is imported. Import again if you can restore a load, a list of minions or a return.p",
			r.name, r.Report.Bad, r.bad[0])
	case r.Report.Bad > 0:
		return api.Errorf(kindFailed, "%s has bad lines: %d, the first being %s; the rest is imported. Mend them and import again",
			r.name, r.Report.Bad, r.bad[0])
	}
	return nil
}

func (r *importRun) print() {
	if r.app.json {
		_ = r.app.printJSON(struct { // a failure to write is reported at the end
			saltimport.Report
			Problems []string `json:"problems,omitempty"`
		}{r.Report, r.bad})
		return
	}
	rest := fmt.Sprintf("%d not about jobs, %d bad", r.Report.Ignored, r.Report.Bad)
	if r.isCache {
		rest = fmt.Sprintf("%d damaged", r.Report.Bad)
	}
	r.app.screen.Linef("%d stored, %d already there, %d conflicts, %s", r.Report.Stored, r.Report.Duplicates, r.Report.Conflicts, rest)
	if r.Report.Removed > 0 {
		r.app.screen.Linef("Left out, since their jobs were erased or have expired: %d", r.Report.Removed)
	}
	if r.Report.Missing > 0 {
		r.app.screen.Linef("Returns that never came, now marked missing: %d", r.Report.Missing)
	}
}
