package result

import (
	"cmp"
	"slices"
	"strings"
)

// The rules for what a run does to a minion's standing. After changing one, raise
// the Version of the states view.

// A Call is how a run of states was asked for.
type Call struct {
	// Name is equal for calls that run the same states. It is empty if the call is not known.
	Name string
	// Playbook is set if Ansible ran it. A run speaks only for what the same playbook has found, and Salt's only for Salt's.
	Playbook string
	// Sources are the files that it names, and Env their environment unless that is the default.
	Sources []string
	Env     string
	// Given stands for the data that the call itself gives its states, if any. It ends in [Masked] if that is not all known.
	Given string
	// An Inline call has its states in its arguments, so a mended one is another call.
	Inline bool
	// Complete is true if it runs every state that the minion should have, and Partial
	// if it runs only some of those that its name stands for.
	Complete, Partial bool
	// A Test changes nothing, a Mock runs nothing, and a Terse run leaves out the states that had nothing to do.
	Test, Mock, Terse bool
}

// highstate is the name of the call that runs what the top file gives.
const highstate = "highstate"

// named returns how a call of some files in the same environment is known.
func (c Call) named(name string) string {
	if c.Env == "" {
		return name
	}
	return name + " saltenv=" + c.Env
}

// A Finding is a state that failed or would change. With no State, it is a call that failed as a whole.
type Finding struct {
	State, Function, Name, Source string
	// Message says why, in the words that it would have on any minion.
	Message string
	Blocked bool
	// Mark stands for the state, and Call for the call that ran it. Alias stands for its place
	// in its file, so that a state is still known after its name or function was mended.
	Mark, Alias, Call string
	// Kin stands for its function in its file. A secret may be masked in a state's id in one run and
	// go unnoticed in the next, and such a state is known by that much.
	Kin string
	// Env and Playbook are those of the call, and Place the number of states that it ran before this one.
	Env, Playbook string
	Place         int
}

// A Report is what one run says of its minion's states. It has no times and no changes,
// so that runs which went alike have equal reports.
type Report struct {
	// Skeleton holds the sorted marks and aliases of the states that it speaks for, and of
	// the calls whose files it has rendered.
	Skeleton                   string
	Call, Playbook, Env, Given string
	// A Complete run speaks for all states, and a Quiet one, which does not list them, for those of its
	// Call and its Sources. Neither speaks for one that it Skipped.
	Complete, Quiet bool
	Sources         []string
	Skipped         []string
	// Masked holds the kin of the states that have a mask in their ids.
	Masked []string
	// Idle holds the marks of the states, and the aliases of the handlers, that had no occasion to run.
	Idle []string
	// Stop is the number of its states if the last one failed. Failhard may have ended it there, and leaves no other sign.
	// Of tasks, it is the number up to the first failure, which always ends them.
	Stop int
	// A Test has no Failures.
	Test              bool
	Failures, Drifted []Finding
}

// A ReportedRun is a report, with the results that it was drawn from.
type ReportedRun struct {
	Report
	Run Run
}

// Covers reports whether the run replaces what was known of a state's drift.
func (r *Report) Covers(f Finding) bool {
	switch {
	case r.Playbook != f.Playbook, slices.Contains(r.Skipped, f.Mark):
		return false
	case r.has(f):
		return true
	case r.Stop > 0 && f.State != "" && (f.Call != r.Call || f.Place >= r.Stop):
		return false
	}
	return r.Complete && (r.Env == "" || r.Env == f.Env) || r.Quiet && (f.Call == r.Call || r.Env == f.Env && slices.Contains(r.Sources, f.Source))
}

// Settles reports whether the run replaces what was known of a state's failure.
// A state that it only tested, or had no occasion to run, is left as it was.
func (r *Report) Settles(f Finding) bool {
	tested := slices.ContainsFunc(r.Drifted, func(d Finding) bool { return d.Mark == f.Mark })
	return !r.Test && !tested && r.Covers(f) && (f.Blocked || !slices.Contains(r.Idle, f.Mark) && !slices.Contains(r.Idle, f.Alias))
}

// Passes reports whether the state ran and passed, and was not just forgotten.
func (r *Report) Passes(f Finding) bool {
	return r.Settles(f) && (r.Quiet || r.has(f))
}

// Failure returns the run's own finding, if the same state or call failed in it.
func (r *Report) Failure(f Finding) (Finding, bool) {
	listed := r.lists(f.Mark)
	for _, own := range r.Failures {
		same := own.Mark == f.Mark || !listed && (own.Alias == f.Alias || own.Kin == f.Kin && own.masked() != f.masked())
		if same && own.Playbook == f.Playbook {
			return own, true
		}
	}
	return Finding{}, false
}

// Resets reports whether nothing that was known before the run still holds, as far as its Playbook goes.
func (r *Report) Resets() bool {
	return r.Complete && r.Env == "" && r.Stop == 0 && !r.Test && r.Skipped == nil && r.Idle == nil && r.Drifted == nil
}

// has reports whether the run had a state, perhaps under another spelling.
func (r *Report) has(f Finding) bool {
	return r.lists(f.Mark) || r.lists(f.Alias) || f.masked() && r.lists(f.Kin) || slices.Contains(r.Masked, f.Kin)
}

func (f Finding) masked() bool { return strings.Contains(f.State, Masked) }

func (r *Report) lists(mark string) bool {
	for low, high := 0, len(r.Skeleton)/MarkWidth; low < high; {
		middle := (low + high) / 2
		switch strings.Compare(r.Skeleton[middle*MarkWidth:][:MarkWidth], mark) {
		case 0:
			return true
		case -1:
			low = middle + 1
		default:
			high = middle
		}
	}
	return false
}

// Reports returns one for each function of a return that ran states, or tried to.
// Published is the call of the job's publish, for a return that does not echo it.
func (j *Judgement) Reports(minion string, published Call) (all []ReportedRun) {
	for _, a := range j.answers {
		if a.call.Name == "" && published.Name != "" {
			a.call = published
		}
		if a.tried() {
			all = append(all, ReportedRun{a.report(minion), a.run})
		}
	}
	return all
}

// TriedStates reports whether a return ran states or failed in the attempt, for real or as a test.
func (j *Judgement) TriedStates() bool { return slices.ContainsFunc(j.answers, answer.tried) }

// tried is false of a run that ran nothing.
func (a answer) tried() bool {
	switch {
	case !a.stateRun || a.refused || a.call.Mock:
		return false
	case a.call.Playbook == adHoc: // no later run would end its failure, so it counts only for its changes
		return a.run.Count().Changed > 0
	case a.run != nil && a.tool == Ansible:
		return true
	case a.run != nil:
		return slices.ContainsFunc(a.run, func(s *StateResult) bool { return !s.Skipped })
	case a.unknownSource:
		return a.call.Name == highstate && a.call.Env == "" // else it was only mistyped
	case a.call.Inline:
		return false
	case a.empty:
		return a.allQuiet()
	}
	verdict, _ := judge(a)
	return verdict == Failed || a.withheld
}

// allQuiet reports whether a run lists no states because none had anything to do.
func (a answer) allQuiet() bool { return a.empty && (a.call.Terse || a.call.Complete) }

// maxName bounds the names that views keep.
const maxName = 4096

// Clip returns as much of a name as views keep.
func Clip(name string) string { return name[:min(len(name), maxName)] }

func (a answer) report(minion string) Report {
	name := a.call.named(a.call.Name)
	marks := append(make([]mark, 0, 4*len(a.run)+1), markOf("call", name))
	call := marks[0].String()
	r := Report{Call: call, Playbook: a.call.Playbook, Env: a.call.Env, Given: a.call.Given, Test: a.call.Test, Complete: a.call.Complete, Idle: a.idleHandlers()}
	ofAny := func(name string) string { return strings.ReplaceAll(name, minion, "\x00") } // so that a role's minions share a skeleton
	var rendered string
	for i, s := range a.run {
		module, _, _ := strings.Cut(s.Function, ".")
		own, alias := markOf("state", ofAny(s.Key)), markOf("alias", s.Source, ofAny(s.ID), module)
		if s.Task != nil {
			alias = taskAlias(s.Source, s.ID)
		}
		if s.Skipped && s.Task != nil { // the host no longer has that task
			continue
		} else if s.Skipped {
			r.Skipped = append(r.Skipped, own.String())
			continue
		}
		marks = append(marks, own, alias)
		if s.Source != rendered || len(marks) == 3 {
			rendered, marks = s.Source, append(marks, markOf("call", a.call.named(s.Source)))
		}
		kin := markOf("kin", s.Source, s.Function)
		if !a.call.Partial {
			marks = append(marks, kin)
			if strings.Contains(s.ID, Masked) && !slices.Contains(r.Masked, kin.String()) {
				r.Masked = append(r.Masked, kin.String())
			}
		}
		if s.Idle {
			r.Idle = append(r.Idle, own.String())
		}
		if s.Verdict == OK || s.Verdict == Changed && (!r.Test || s.Task != nil) {
			continue
		}
		f := Finding{
			Clip(s.ID), Clip(s.Function), Clip(s.Name), Clip(s.Source), s.cause(minion), s.Blocked,
			own.String(), alias.String(), call, kin.String(), r.Env, r.Playbook, max(i, int(min(s.order, 1e9))),
		}
		if s.Verdict == Failed && (i == len(a.run)-1 && !r.Test || s.Task != nil) && r.Stop == 0 { // Salt's test goes on
			r.Stop = f.Place + 1
		}
		if s.Verdict == Failed && !r.Test {
			r.Failures = append(r.Failures, f)
		} else {
			r.Drifted = append(r.Drifted, f)
		}
	}
	verdict, reason := judge(a)
	switch whole := verdict == Failed && r.Failures == nil && r.Drifted == nil && r.Skipped == nil; {
	case whole:
		r.Complete = false
		if !r.Test {
			r.Failures = []Finding{{Name: Clip(name), Message: Generalize(reason, minion), Mark: call, Alias: call, Call: call, Env: r.Env, Playbook: r.Playbook}}
		}
	case a.withheld && (verdict == Failed || r.Test):
		r.Complete = false // what is not listed may have failed
	case (a.call.Terse || a.withheld || a.empty) && !a.call.Partial:
		r.Quiet, r.Sources = true, a.call.Sources
	}
	r.Skeleton = skeletonOf(marks)
	return r
}

// A StateName is how a state is known across minions and runs. Its name argument is no
// part of it, since that often differs between hosts, and one state can have several.
type StateName struct{ State, Function, Source string }

// Compare orders states by their ids.
func (n StateName) Compare(other StateName) int {
	if order := strings.Compare(n.State, other.State); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(n.Function, other.Function), strings.Compare(n.Source, other.Source))
}

// StateName returns that of the state.
func (s *StateResult) StateName() StateName {
	return StateName{Clip(s.ID), Clip(s.Function), Clip(s.Source)}
}

// StateName returns that of the finding's state.
func (f Finding) StateName() StateName { return StateName{f.State, f.Function, f.Source} }
