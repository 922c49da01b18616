package terminal

import "jobledger/internal/api"

// SetupReport prints each check, and under a finding how to fix it.
func (s *Screen) SetupReport(d api.SetupReport) {
	for _, c := range d.Checks {
		if c.OK {
			s.Linef("%s     %-11s %s", s.paint("ok", "ok"), c.Name, Safe(c.Message))
			continue
		}
		s.Linef("%s  %-11s %s", s.paint("failed", "WRONG"), c.Name, Safe(c.Message))
		s.Linef("%-18s %s", "", Safe(c.Fix))
	}
}
