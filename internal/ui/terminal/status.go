package terminal

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/projections/job"
)

// Ledger prints how a ledger stands.
func (s *Screen) Ledger(l api.Status) {
	field := func(name, format string, args ...any) { s.Linef("%-9s %s", name, fmt.Sprintf(format, args...)) }
	field("Events", "%d", l.Head)
	field("Stream", "%s, %s", count(int(l.LiveEvents), "event"), humanize.IBytes(l.LiveBytes))
	field("Archive", "%s in %s, %s", count(int(l.Archived), "event"), count(l.Segments, "segment"), humanize.IBytes(l.SegmentBytes))
	if l.Replicas > 1 {
		field("Replicas", "%s, led by %s", s.paint(map[bool]string{true: "failed"}[l.Current < l.Replicas], fmt.Sprintf("%d of %d keep up", l.Current, l.Replicas)), Safe(l.Leader))
	}
	for _, n := range l.NATS {
		if n.Lag != "" {
			field("NATS", "%s", s.paint("failed", Safe(n.Name+" "+n.Lag)))
		}
		if n.Damage != "" {
			field("NATS", "%s", s.paint("failed", Safe(n.Name+" is damaged: "+n.Damage)))
			field("", "%s", Safe(n.Steps))
		} else if n.Healed != "" {
			field("NATS", "%s was healed at %s, so check its disk: %s", Safe(n.Name), s.clock(n.Healed), Safe(n.Loss))
		}
	}
	field("Views", "at event %d, %d behind; %d set aside", l.Views.Position, l.Lag(), l.Views.SetAside)
	for _, v := range l.Views.Each {
		state := "ready"
		if v.StandIn != 0 {
			state = "catching up, while its old rows answer"
		} else if !v.Ready {
			state = s.paint("failed", "not ready")
		}
		field("", "%s, version %d, at event %d: %s", Safe(v.Name), v.Version, v.Position, state)
	}
	if c := l.Totals; c != nil {
		var jobs []string
		for _, status := range []job.Status{job.StatusFailed, job.StatusIncomplete, job.StatusRunning, job.StatusOK} {
			jobs = append(jobs, fmt.Sprint(c.Jobs[status], " ", status))
		}
		field("Jobs", "%s", strings.Join(jobs, ", "))
		if len(c.Verdicts) > 0 {
			field("Returns", "%s", s.verdictCounts(api.Summary{Counts: c.Verdicts}, ""))
		}
		field("Minions", "%d: %d failing, %d drifted, %d missing, %d silent for %s", c.Minions, c.Failing, c.Drifted, c.Missing, c.Silent, input.FormatDuration(time.Duration(c.SilentAfter*float64(time.Second))))
	}
	if a := l.Activity; a != nil {
		field("Server", "since %s", s.clock(a.Since))
		field("Appends", "%d, %.1f a second, %.1f ms each; %s, %s, %d refused",
			a.Appends, a.PerSecond, a.MeanMillis, count(int(a.Duplicates), "duplicate"), count(int(a.Conflicts), "conflict"), a.Refused)
		field("JIDs", "%s, %d repeated", count(int(a.JIDSwaps), "swap"), a.JIDRetries)
	}
	for _, r := range l.Receivers {
		field("Notify", "%s: %s; %d waiting, %d sent, %d dropped; last success: %s", Safe(r.Name), stateOf(r), r.Backlog, r.Sent, r.Dropped, s.lastSuccess(r))
		for _, note := range s.notesOn(r) {
			field("", "%s", note)
		}
	}
	field("Key", "%s", Safe(l.PublicKey))
	if l.Redacting != 0 {
		field("Secrets", "%s", s.paint("drifted", fmt.Sprintf("the redaction of event %d has not ended; unless it is running, run it again", l.Redacting)))
	} else if l.PredatesRules != 0 {
		field("Secrets", "%s", s.paint("drifted", fmt.Sprintf("history up to event %d predates today's redaction rules; see ledger redact --dry-run", l.PredatesRules)))
	}
	for _, what := range l.Differences {
		field("Differs", "%s", s.paint("failed", Safe(what)))
	}
	if l.Full != "" {
		field("Disk", "%s", s.paint("failed", Safe(l.Full)))
	}
	if l.BackedUp != "" {
		field("Backup", "%s", s.clock(l.BackedUp))
	}
	if l.Checked != "" {
		field("Checked", "all of it since %s", s.clock(l.Checked))
	}
	if len(l.Damage) == 0 {
		field("Damage", "none known")
	}
	for _, what := range l.Damage {
		field("Damage", "%s", s.paint("failed", Safe(what)))
	}
}

// Repaired prints what a repair has done.
func (s *Screen) Repaired(r api.Repaired) {
	s.Linef("Put back %s and %s.", count(int(r.Events), "event"), english.Plural(int(r.Bodies), "large body", "large bodies"))
	if r.Tokens > 0 {
		s.Linef("Put back %s.", count(r.Tokens, "token"))
	}
	if r.Rebuilt {
		s.Linef("The views were folded again.")
	}
	for _, what := range r.Damage {
		s.Linef("%s %s", s.paint("failed", "DAMAGE"), Safe(what))
	}
}

// Tokens prints a table of tokens.
func (s *Screen) Tokens(tokens []api.Token) {
	rows := make([][]string, len(tokens))
	for i, t := range tokens {
		rows[i] = []string{t.ID, strings.TrimSpace(t.Role + " " + t.Minion + t.Describe()), t.State, s.clock(t.Created), s.clock(t.Expires), t.Name}
	}
	s.table([]column{{title: "ID"}, {title: "ROLE", least: 16}, {title: "STATE"}, {title: "CREATED", spare: 1}, {title: "EXPIRES", spare: 2}, {title: "NAME", least: 12}}, rows)
}

// Restored prints what a restore has installed.
func (s *Screen) Restored(r api.Restored) {
	s.Linef("Restored %d events, with root %s.", r.Events, r.Root)
	if a := r.Access; a != nil {
		s.Linef("Restored %s and %s.", count(a.Tokens, "token"), count(a.Rules, "redaction rule"))
	}
}
