package terminal

import (
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/api"
)

// Lines prints text that has to stay as it is, unless it is not safe.
func (s *Screen) Lines(text string) {
	for line := range strings.Lines(text) {
		s.Linef("%s", Safe(strings.TrimSuffix(line, "\n")))
	}
}

// Report prints what an audit found.
func (s *Screen) Report(r api.Report) {
	s.Linef("Read %s: %d erased or expired, %d set aside.", count(int(r.Events), "event"), r.Removed, r.SetAside)
	s.Linef("Root %s", Safe(r.Root))
	for _, size := range slices.Compact(slices.Clone(r.Extends)) {
		s.Linef("The log extends the checkpoint of size %d.", size)
	}
	for _, f := range r.Damage {
		s.Linef("%s %s", s.paint("failed", "DAMAGE"), Safe(f.Message))
	}
	if !r.OK {
		return
	}
	checked := "no event is missing"
	if r.ViewsCompared {
		checked += ", and the views are what the log gives"
	}
	s.Linef("%s: %s.", s.paint("ok", "Verified"), checked)
	if len(r.Extends) == 0 {
		s.Linef("Only a kept --checkpoint shows that the whole log was not replaced.")
	}
}

// Erased prints what an erasure did.
func (s *Screen) Erased(jid string, e api.Erased, note string) {
	with := ""
	if len(e.Lookups) > 0 {
		with = fmt.Sprintf(", with %s that quoted it", count(len(e.Lookups), "look-up"))
	}
	if e.Already {
		s.Linef("Job %s was removed already, by event %d.", Safe(jid), e.Seq)
	} else {
		s.Linef("Erased job %s%s, by event %d.", Safe(jid), with, e.Seq)
	}
	if len(e.Related) > 0 {
		s.Linef("These jobs name it or were started by it, and may hold copies; erase them if they do: %s", Safe(strings.Join(e.Related, " ")))
	}
	s.Linef("%s", note)
}

// Redacted shows what a redaction did, or would do.
func (s *Screen) Redacted(r api.Redacted) {
	jobs := 0
	for _, j := range r.Jobs {
		if j.JID == "" {
			s.Linef("%s of no job", count(j.Events, "event"))
		} else {
			s.Linef("%s  %s", Safe(j.JID), count(j.Events, "event"))
			jobs++
		}
		for _, path := range j.Paths {
			s.Linef("    %s", Safe(path))
		}
	}
	what := count(r.Events, "event") + " of " + count(jobs, "job")
	if r.Cut {
		what += " and more that are not listed"
	}
	switch {
	case r.Events == 0:
		s.Linef("No event holds anything to take out.")
	case r.Seq == 0:
		s.Linef("This would redact %s. Nothing was changed.", what)
	default:
		s.Linef("Redacted %s, by event %d.", what, r.Seq)
		s.Linef("Older backups, proofs, mirrors and a master's recent originals still hold the secrets, so change those too.")
	}
}
