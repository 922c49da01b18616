package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"jobledger/internal/daemon"
	lt "jobledger/internal/testing/ledgertest"
)

var update = flag.Bool("update", false, "write the command reference")

// commandsUnder gives each command before those that it holds.
func commandsUnder(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		switch {
		case !cmd.IsAvailableCommand():
		case !cmd.HasSubCommands() || cmd.Name() == "completion":
			all = append(all, cmd)
		default:
			all = append(all, commandsUnder(cmd)...)
		}
	}
	return all
}

func commandReference() string {
	var page strings.Builder
	describe := func(cmd *cobra.Command) {
		help := []string{"Usage: " + cmd.UseLine(), cmd.Long, cmd.LocalFlags().FlagUsagesWrapped(100)}
		if cmd.HasExample() {
			help = append(help, "Examples:\n"+cmd.Example)
		}
		page.WriteString("```text")
		for _, part := range help {
			if part != "" {
				fmt.Fprintf(&page, "\n%s\n", strings.TrimRight(part, "\n"))
			}
		}
		page.WriteString("```\n")
	}
	root := new(app).root()
	page.WriteString("# Commands\n\n<!-- `make docs` writes this page from the commands' help. -->\n\n" +
		"[Command line](command-line.md) describes times, output and exit codes. Every command takes these flags:\n\n")
	describe(root)
	page.WriteString("\n| Command | What it does |\n|---|---|\n")
	for _, cmd := range commandsUnder(root) {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"), cmd.Short)
	}
	for _, cmd := range commandsUnder(root) {
		fmt.Fprintf(&page, "\n## %s\n\n%s.\n\n", cmd.CommandPath(), cmd.Short)
		describe(cmd)
	}
	return page.String()
}

func TestCommandReference(t *testing.T) {
	t.Parallel()
	const path = "../../docs/reference/commands.md"
	if *update {
		lt.Check(os.WriteFile(path, []byte(commandReference()), 0o644))
	}
	if string(lt.Must(os.ReadFile(path))) != commandReference() {
		t.Error("the command reference is out of date: run make docs")
	}
}

func TestEverySettingIsDescribed(t *testing.T) {
	t.Parallel()
	page, cmd := string(lt.Must(os.ReadFile("../../docs/reference/settings.md"))), new(cobra.Command)
	serveFlags(cmd, new(daemon.Config))
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !strings.Contains(page, "`"+f.Name+"`") && !strings.Contains(page, "--"+f.Name+"`") {
			t.Errorf("settings.md lacks %s", f.Name)
		}
	})
}
