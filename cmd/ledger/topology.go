package main

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/user"
	"strconv"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/encoding/input"
	"jobledger/projections/topology"
)

// This file has what the commands under "ledger topology" share.

// A source is a file that a person wrote, or standard input.
type source struct {
	name string
	text []byte
}

func (a *app) readSource(path string) (s source, err error) {
	in := a.stdin
	s.name = "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return s, api.Errorf(api.Invalid, "%v: give a file of YAML or JSON, or - for standard input", err)
		}
		defer file.Close()
		s.name, in = path, file
	}
	if s.text, err = io.ReadAll(io.LimitReader(in, api.MaxRequest)); err != nil {
		return s, api.Errorf(api.Invalid, "%v: give a file of YAML or JSON, or - for standard input", err)
	} else if len(s.text) == api.MaxRequest {
		return s, api.Errorf(api.Limit, "%s is larger than the limit of %d MiB", s.name, api.MaxRequest>>20)
	}
	s.text = input.Text(s.text)
	return s, nil
}

// parse reports text that cannot be read as a refusal of the given kind.
func (s source) parse(kind topology.Kind) (*input.Node, error) {
	root, unreadable := input.ParseYAML(s.text)
	if unreadable != nil {
		return nil, s.problem(unreadable.Line, kind, unreadable.Message)
	}
	return root, nil
}

func (s source) problem(line int, kind topology.Kind, message string) error {
	return &api.Problem{File: s.name, Line: line, Kind: api.Kind(kind), Message: message}
}

// attributionFlags adds --note, and returns a change that counts once however often the
// client has to send it.
func attributionFlags(cmd *cobra.Command) *api.Attribution {
	c := &api.Attribution{ID: rand.Text(), User: currentUser()}
	cmd.Flags().StringVar(&c.Note, "note", "", "`text` that says why, for ledger topology log")
	return c
}

// currentUser names a person behind sudo as Salt does.
func currentUser() string {
	if name := os.Getenv("SUDO_USER"); name != "" && os.Geteuid() == 0 {
		return "sudo_" + name
	} else if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}

// withSource is [app.withClient] for a command whose argument is a source.
func (a *app) withSource(body func(context.Context, *client.Client, source) error) func(*cobra.Command, []string) error {
	return a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		file, err := a.readSource(args[0])
		if err != nil {
			return err
		}
		return body(ctx, c, file)
	})
}

func (a *app) warn(warnings []api.Problem) {
	for _, w := range warnings {
		a.notef("%v", &w)
	}
}

const pruneHelp = "remove the machines, services, units and relations that the file does not have"
