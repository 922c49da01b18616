package guides

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/internal/testing/manual"
)

// followed has the place of each block that a test has run.
var followed sync.Map

func place(page string, b manual.Block) string { return fmt.Sprintf("docs/%s:%d", page, b.Line) }

func commandsOf(page string) []manual.Block {
	return slices.DeleteFunc(manual.Read(filepath.Join(checkout, "docs", page)).Blocks, func(b manual.Block) bool {
		return b.Language != "sh" && b.Language != "console"
	})
}

// TestMain fails a whole run that has left out any command of any guide.
func TestMain(m *testing.M) {
	code := m.Run()
	if code == 0 && flag.Lookup("test.run").Value.String() == "" {
		for _, page := range append(lt.Must(fs.Glob(os.DirFS(checkout+"/docs"), "how-to/*.md")), "tutorial.md") {
			for _, b := range commandsOf(page) {
				if _, ok := followed.Load(place(page, b)); !ok {
					fmt.Println("no test runs", place(page, b))
					code = 1
				}
			}
		}
	}
	os.Exit(code)
}

// A reading says what a page leaves to its reader. CONTRIBUTING.md explains a block's words.
type reading struct {
	sections []string // all, if empty
	hosts    map[string]*host
	steps    map[string]func()
}

type manner struct{ retry, online bool }

func (h *host) follow(page string, r reading) {
	h.Helper()
	h.run("trap - EXIT; rm -f /run/shell")
	for _, b := range commandsOf(page) {
		if len(r.sections) > 0 && !slices.Contains(r.sections, b.Section) {
			continue
		}
		hosts, m := []*host{h}, manner{}
		for _, word := range b.Words {
			switch names, on := strings.CutPrefix(word, "on="); {
			case on:
				hosts = nil
				for name := range strings.SplitSeq(names, ",") {
					hosts = append(hosts, r.hosts[name])
				}
			case word == "retry":
				m.retry = true
			case word == "online":
				m.online = true
			default:
				r.steps[word]()
			}
		}
		h.Log("following", place(page, b))
		for _, on := range hosts {
			on.runBlock(b, m)
		}
		followed.Store(place(page, b), true)
	}
}

var prompt = regexp.MustCompile(`(?m)^\$ (.*)\n`)

func (h *host) runBlock(b manual.Block, m manner) {
	h.Helper()
	if b.Language == "sh" {
		if out, err := h.try(b.Text, m.online); err != nil {
			h.Fatalf("on %s:\n%s\nprinted:\n%s%v", h.name, b.Text, out, err)
		}
		return
	}
	outputs := prompt.Split(b.Text, -1)[1:]
	for i, command := range prompt.FindAllStringSubmatch(b.Text, -1) {
		h.expect(command[1], outputs[i], m)
	}
}

// expect goes by a command's output alone, since a guide shows failures too.
func (h *host) expect(command, want string, m manner) {
	h.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		got, _ := h.try(command, m.online)
		if matches(got, want) {
			return
		} else if !m.retry || time.Now().After(deadline) {
			h.Fatalf("on %s: %s\nprinted:\n%s\nwant:\n%s", h.name, command, got, want)
		}
	}
}

// varying matches a time, a JID, a hash, a token, a size or a duration.
var varying = regexp.MustCompile(`\d{4}-\d\d-\d\d[ T][\d:.]+|\b\d{20}(_\d+)?\b|\b[0-9a-f]{16,}\b|[\w+/]{43}=|\b[\d.]+ ?([KMG]?i?B|ms|s)\b`)

// Salt 3008 warns of its own objects as its commands end, with any job cache.
var saltsWarning = regexp.MustCompile(`(?m)^.*unclosed \w+ <salt\..*$`)

func matches(got, want string) bool {
	got = saltsWarning.ReplaceAllString(got, "")
	plain := func(text string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(text, "#")), " ")
	}
	parts := strings.Split(plain(want), "…")
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(strings.TrimSpace(part))
	}
	return regexp.MustCompile("^" + strings.Join(parts, ".*") + "$").MatchString(plain(got))
}

func TestMatching(t *testing.T) {
	const want = "Job 20260131120000000001 at 2026-01-31 12:00:00 UTC\n…\n2 ok in 1.5 s\n"
	for got, ok := range map[string]bool{
		"Job  20270101000000000009 at 2027-01-01 00:00:00 UTC\nweb01\nweb02\n2 ok in 40 ms": true,
		"Job 20270101000000000009 at 2027-01-01 00:00:00 UTC\n1 ok in 1.5 s":                false,
		"Job 20270101000000000009 at 2027-01-01 00:00:00 UTC\n2 ok in 1.5 s\nan error":      false,
	} {
		if matches(got, want) != ok {
			t.Errorf("%q: want %t", got, ok)
		}
	}
}
