package result

import (
	"fmt"
	"slices"

	"jobledger/internal/encoding/msgpack"
)

// The rules for verdicts: stateVerdict judges one state, and judge one function's answer.
// The texts by which Salt's own errors are recognized are in salt_errors.go.
// After changing a rule, raise the Version of the job view and of the states view, so that history is judged again.

// A Verdict is how one minion did in one job, or one state in one run.
type Verdict string

// The verdicts.
const (
	Pending Verdict = "pending"
	OK      Verdict = "ok"
	Changed Verdict = "changed" // a state run changed something
	Drifted Verdict = "drifted" // a test run would change something
	Failed  Verdict = "failed"
	Missing Verdict = "missing" // no longer waited for
	// Silent is said of a minion, and never in a job: it has not answered anything for long.
	Silent Verdict = "silent"
)

// WorstFirst is the order in which verdicts are shown.
var WorstFirst = [...]Verdict{Failed, Missing, Drifted, Pending, Changed, OK}

// Rank returns the place of v in [WorstFirst].
func (v Verdict) Rank() int { return slices.Index(WorstFirst[:], v) }

func severity(v Verdict) int {
	return slices.Index([]Verdict{OK, Changed, Drifted, Missing, Failed}, v)
}

// A Status is how a job stands.
type Status string

// The statuses. New expected minions make any job running again.
const (
	StatusRunning    Status = "running"    // a minion is pending
	StatusFailed     Status = "failed"     // none is pending, and one failed
	StatusIncomplete Status = "incomplete" // none failed, and one is missing
	StatusOK         Status = "ok"
)

// No job has these statuses, but lists take them for the jobs in which a minion has that verdict.
const (
	StatusChanged = Status(Changed)
	StatusDrifted = Status(Drifted)
)

// StatusFilters lists what jobs can be selected by.
var StatusFilters = append(Statuses[:], StatusChanged, StatusDrifted)

// Statuses lists those that a job can have. The job view stores its totals in this order.
var Statuses = [...]Status{StatusRunning, StatusFailed, StatusIncomplete, StatusOK}

// stateVerdict is the rule for one state: it has failed if its result is false. A null result
// would change something, and so would any change in a test run, even if it claims success.
func stateVerdict(result msgpack.Value, changed, test bool) Verdict {
	switch {
	case msgpack.IsFalse(result):
		return Failed
	case msgpack.KindOf(result) == msgpack.Null, changed && test:
		return Drifted
	case changed:
		return Changed
	}
	return OK
}

// An answer is the evidence of how one function of a job went.
type answer struct {
	fun              string
	tool             Tool
	retcode, success msgpack.Value
	// stateRun is also true of a run that failed before its first state.
	stateRun bool
	call     Call
	run      Run
	// The result may be withheld in whole or in part. A state run may be empty, or queued for later.
	withheld, empty, queued bool
	// failure is the error that stands in the place of a result, if one does. It may be that
	// the function was refused, or that a run names an unknownSource.
	failure                string
	refused, unknownSource bool
	// unfinished says why a run has ended early, though none of its states has failed.
	unfinished string
	handlers   [][]string // see [AnsibleFacts]
	// falseStep is true of a rollout's step that returned false.
	falseStep bool
}

// judge is the rule for one function. It believes the most specific evidence: the states,
// then an error in place of the result, then the retcode, then success. An absent
// success is no failure, and neither is an empty or false result.
func judge(a answer) (Verdict, string) {
	n := a.run.Count()
	states := fmt.Sprint(n.Total, " ", a.tool.State())
	if n.Total != 1 {
		states += "s"
	}
	switch {
	case n.Failed > 0:
		return Failed, fmt.Sprintf("%d of %s failed: %s", n.Failed, states, Truncate(slices.MinFunc(a.run, compareBlame).ID))
	case a.unfinished != "":
		return Missing, a.unfinished
	case n.Drifted > 0 && (msgpack.Number(a.retcode) == 0 || msgpack.Number(a.retcode) == retcodeStatesFailed):
		return Drifted, fmt.Sprintf("%d of %s would change", n.Drifted, states)
	case a.failure != "":
		return Failed, a.failure
	case a.allQuiet(), a.empty && a.tool == Ansible: // Salt takes the empty result for a failure
		return OK, "no " + a.tool.State() + " had anything to do"
	case a.empty && msgpack.IsNonzero(a.retcode):
		return Failed, "there were no states to run"
	case msgpack.IsNonzero(a.retcode):
		return Failed, "retcode " + Truncate(a.retcode.String())
	case msgpack.IsFalse(a.success):
		return Failed, "success is false"
	case a.falseStep: // that is how service.start and its like fail, with the retcode 0
		return Failed, "the step returned False"
	case a.queued:
		return OK, "queued behind another state run"
	case a.call.Mock && n.Total > 0:
		return OK, states + ", all mocked"
	case n.Changed > 0:
		return Changed, fmt.Sprintf("%d of %s changed", n.Changed, states)
	case n.Total > 0:
		return OK, states + ", none changed"
	case msgpack.KindOf(a.retcode) == msgpack.Int:
		return OK, "retcode 0"
	}
	return OK, "no failure was reported"
}

// A Judgement is the verdict on a return, with the states that it was drawn from.
type Judgement struct {
	Verdict Verdict
	Reason  string
	Run     Run

	answers []answer
}

// Judge returns the verdict on a return. A job of several functions goes by the worst
// of them. Only the first call decodes the run, and all callers share the result.
func (p *Payload) Judge() *Judgement {
	j := &p.judgement
	p.judged.Do(func() {
		answers, several := p.answers()
		j.answers = answers
		if several {
			j.Verdict, j.Reason = OK, "no function failed"
		}
		for _, a := range answers {
			verdict, reason := judge(a)
			reason += a.run.Asides()
			if several {
				reason = Truncate(a.fun) + ": " + reason
			}
			if severity(verdict) > severity(j.Verdict) {
				j.Verdict, j.Reason = verdict, reason
			}
			j.Run = append(j.Run, a.run...)
		}
	})
	return j
}
