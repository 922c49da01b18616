// Package doctor checks how a host's ledger and Salt master are set up. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/storage/datadir"
)

// Options say what to examine.
type Options struct {
	// Ledger is the one that the user has named, if any. Else it is the master's, or else that in Dir.
	Ledger Ledger
	Dir    string
	// SaltPython and SaltConfig are found as Salt's commands find them, unless they are given.
	SaltPython, SaltConfig string
	// BackupAge is the age up to which a backup is recent.
	BackupAge time.Duration
}

// A Ledger says how to reach one. URLs has commas between its servers.
type Ledger struct{ URLs, Token, CAFile string }

// SocketIn returns the ledger that is served on a data directory.
func SocketIn(dir string) Ledger { return Ledger{URLs: "unix://" + filepath.Join(dir, datadir.Socket)} }

// Examine runs all checks. It fails only if ctx ends.
func Examine(ctx context.Context, o Options) (api.SetupReport, error) {
	saltChecks, master := examineSalt(ctx, o)
	if o.Ledger.URLs == "" {
		o.Ledger = SocketIn(o.Dir)
		if master.leadsToALedger() {
			o.Ledger = Ledger{master.URL, master.Token, master.CAFile}
		}
	}
	checks := slices.Concat(examineLedger(ctx, o), examineService(ctx), saltChecks)
	if master != nil {
		checks = append(checks, master.access(o.Ledger, checks), master.spool())
	}
	return api.SetupReport{OK: !slices.ContainsFunc(checks, func(c api.Check) bool { return !c.OK }), Checks: checks}, ctx.Err()
}

func good(name, format string, args ...any) api.Check {
	return api.Check{Name: name, OK: true, Message: fmt.Sprintf(format, args...)}
}

func wrong(name, fix, format string, args ...any) api.Check {
	return api.Check{Name: name, Message: fmt.Sprintf(format, args...), Fix: fix}
}
