package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"jobledger/internal/api"
	"jobledger/internal/ui/terminal"
)

// The kinds of failure that only the command line has.
const (
	kindUsage       api.Kind = "usage"
	kindFailed      api.Kind = "failed"
	kindTimeout     api.Kind = "timeout"
	kindMissing     api.Kind = "missing"
	kindInterrupted api.Kind = "interrupted"
)

const exitInterrupted = 128 + int(syscall.SIGINT)

func exitCode(e *api.Error) int {
	if e.Refused {
		return 2
	}
	switch e.Kind {
	case kindFailed, api.Damaged:
		return 1
	case kindUsage, api.Invalid, api.Limit, api.Unauthorized, api.Forbidden:
		return 2
	case api.NotFound:
		return 3
	case kindTimeout, kindMissing:
		return 4
	case kindInterrupted:
		return exitInterrupted
	}
	return 5
}

func usage(format string, args ...any) error { return api.Errorf(kindUsage, format, args...) }

// exitWith ends the program with another program's code, and says nothing.
type exitWith int

func (e exitWith) Error() string { return fmt.Sprint("exit status ", int(e)) }

// report prints err, and returns the exit code.
func (a *app) report(err error) int {
	code, passed := errors.AsType[exitWith](err)
	switch {
	case err == nil || passed:
		return int(code)
	case errors.Is(a.screen.Flush(), syscall.EPIPE):
		return 128 + int(syscall.SIGPIPE)
	case errors.Is(err, context.Canceled):
		err = api.Errorf(kindInterrupted, "interrupted")
	}
	a.printError(err)
	return exitCode(api.ErrorOf(err))
}

func (a *app) printError(err error) {
	if a.json {
		_ = writeJSON(a.stderr, api.Failure{Error: api.ErrorOf(err)})
		return
	}
	_, _ = fmt.Fprintln(a.stderr, "ledger:", terminal.Safe(strings.ReplaceAll(err.Error(), "\n", "; ")))
}
