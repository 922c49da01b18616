package scope

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// plainFailure matches the reasons of a failure that quote nothing but the id of a state.
var plainFailure = regexp.MustCompile(`^([\w.]+: )?(\d+ of \d+ (state|task)s? failed: |\d+ (state|task)s? failing: |retcode -?\d+$)`)

// reason narrows that of a verdict. Only that of a failure or an unreachable host can quote a result.
func (s *Scope) reason(v result.Verdict, reason *string) {
	if s.NoResults && v == result.Failed && !plainFailure.MatchString(*reason) {
		*reason = "this token sees no messages"
	} else if s.NoResults {
		*reason = result.WithoutQuote(*reason)
	}
}

func (s *Scope) outcome(o *api.Outcome) { s.reason(o.Verdict, &o.Reason) }

func (s *Scope) summary(j *api.Summary) bool {
	j.Target = result.TargetFor(j.Target, s.Only)
	if s.Only != nil { // it counts the tasks of all hosts
		j.Stage = ""
	}
	if s.NoResults {
		j.Brief, j.Metadata = "", nil
	}
	return true
}

func (s *Scope) child(c *api.Child) bool {
	c.Children = each(c.Children, s.child)
	return c.Job == nil || s.summary(c.Job)
}

func (s *Scope) gap(g *api.Gap) bool { return g.Minion == "" || s.Sees(g.Minion) }

func (s *Scope) job(j *api.Job) bool {
	j.Unknown, j.Damage, j.Gaps, j.Children = s.seen(j.Unknown), vague(j.Damage), each(j.Gaps, s.gap), each(j.Children, s.child)
	for id, m := range j.Minions {
		if s.NarrowMinion(j.Fun, id, &m) {
			j.Minions[id] = m
		} else {
			delete(j.Minions, id)
		}
	}
	if s.NoResults {
		j.Args = nil
	}
	return s.summary(&j.Summary)
}

// NarrowMinion is [Scope.Narrow] for one minion of a job of fun. It reports whether the token sees the minion.
func (s *Scope) NarrowMinion(fun msgpack.Value, id string, m *api.Minion) bool {
	if s == nil {
		return true
	}
	answer := func(r *api.Return) bool {
		if s.NoResults {
			r.Value, r.Retcode, r.Success, r.Redacted = result.Outline(fun, r.Value, r.Retcode), result.Code(r.Retcode), result.Code(r.Success), nil
		}
		return true
	}
	s.outcome(&m.Outcome)
	answer(&m.Return)
	m.Conflicts = each(m.Conflicts, answer)
	return s.Sees(id)
}

func (s *Scope) outcomes(j *api.Outcomes) bool {
	j.Unknown, j.Damage, j.Gaps, j.Children = s.seen(j.Unknown), vague(j.Damage), each(j.Gaps, s.gap), each(j.Children, s.child)
	j.Groups = each(j.Groups, s.group)
	if j.Slowest != nil && !s.group(j.Slowest) {
		j.Slowest = nil
	}
	if s.NoResults {
		j.Args = nil
	}
	return s.summary(&j.Summary)
}

func (s *Scope) group(g *api.Group) bool {
	s.outcome(&g.Outcome)
	g.Minions = s.seen(g.Minions)
	if s.NoResults && len(g.Minions) > 0 {
		// A digest of a result would confirm a guess at it, and its size would help.
		g.Key = fmt.Sprintf("%.8x", sha256.Sum256([]byte(g.Minions[0])))
		g.Returns = api.List(g.Returns, func(r api.ReturnRef) api.ReturnRef { return api.ReturnRef{Seq: r.Seq} })
	}
	return len(g.Minions) > 0
}

func (s *Scope) part(p *api.Part) bool {
	s.outcome(&p.Outcome)
	if s.NoResults {
		p.Brief = ""
	}
	return true
}

func (s *Scope) run(r *api.Run) bool {
	if r != nil {
		s.outcome(&r.Outcome)
	}
	return true
}

func (s *Scope) standing(m *api.Standing) bool {
	s.reason(m.Verdict, &m.Reason)
	s.run(m.LastRun)
	m.Runs = each(m.Runs, s.run)
	return s.Sees(m.ID)
}

func (s *Scope) finding(f *api.StateFinding) bool {
	if s.NoResults { // a state's name is its first argument
		f.Name, f.Message = f.State, result.Hidden
	}
	return true
}

func (s *Scope) diagnosis(d *api.Diagnosis) bool {
	d.Failing = each(d.Failing, func(r *api.Regression) bool { return s.finding(&r.StateFinding) })
	d.Drifted = each(d.Drifted, s.finding)
	return s.standing(&d.Standing)
}

func (s *Scope) cause(c *api.Cause) bool {
	if s.NoResults {
		c.Message = result.Hidden
	}
	c.Minions = s.seen(c.Minions)
	return len(c.Minions) > 0
}
