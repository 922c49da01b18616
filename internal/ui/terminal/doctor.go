package terminal

import (
	"cmp"
	"slices"

	"jobledger/internal/api"
)

// SetupReport prints each check, and under a finding how to fix it. Each of several servers gets a heading.
func (s *Screen) SetupReport(d api.SetupReport) {
	several := slices.ContainsFunc(d.Checks, func(c api.Check) bool { return c.Server != "" && c.Server != d.Checks[0].Server })
	for i, c := range d.Checks {
		if several && (i == 0 || c.Server != d.Checks[i-1].Server) {
			if i > 0 {
				s.Linef("")
			}
			s.Linef("%s", Safe(cmp.Or(c.Server, "All servers, and this host")))
		}
		if c.OK {
			s.Linef("%s     %-11s %s", s.paint("ok", "ok"), c.Name, Safe(c.Message))
			continue
		}
		s.Linef("%s  %-11s %s", s.paint("failed", "WRONG"), c.Name, Safe(c.Message))
		s.Linef("%-18s %s", "", Safe(c.Fix))
	}
}
