package server

import (
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/auth"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/fleet"
	"jobledger/internal/history"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/projections/states"
	"jobledger/projections/topology"
	"jobledger/subjects"
)

// These functions turn what the views answer into the API's documents.

func summaryOf(s job.Summary) api.Summary {
	return api.Summary{
		JID: s.JID, Fun: s.Fun, Brief: s.Brief, Target: s.Target, TargetType: s.TargetType, User: s.User,
		Status: s.Status, Time: api.TimeOf(s.Time), Schedule: s.Schedule, Metadata: s.Metadata, Masters: s.Masters,
		Published: s.Published, SelfStarted: s.SelfStarted, Conflict: s.Conflict, Batch: s.Batch,
		Counts: msgpack.Sorted[job.Verdict, int](s.Counts), Source: s.Source, Stage: s.Progress,
	}
}

func childOf(c job.Child) api.Child {
	doc := api.Child{Step: c.Step, JID: c.Summary.JID, Children: api.List(c.Children, childOf)}
	if c.Summary.Status != "" {
		doc.Job = new(summaryOf(c.Summary))
	}
	return doc
}

// jobOf leaves the minions out.
func jobOf(j job.Job) api.Job {
	return api.Job{
		Summary: summaryOf(j.Summary), Args: j.Args,
		Damage: j.Damage, Gaps: api.List(j.Gaps, gapOf), Unknown: j.Unknown, Parent: j.Parent, Children: api.List(j.Children, childOf),
	}
}

func minionOf(m job.Minion) api.Minion {
	doc := api.Minion{
		Outcome: fleet.OutcomeOf(m.Outcome), Late: m.Late, Lost: m.Lost, Trimmed: m.Trimmed, Unexpected: m.Unexpected, Syndic: m.Syndic, RunningAt: api.TimeOf(m.RunningAt),
		Conflict: len(m.Conflicts) > 0, Conflicts: api.List(m.Conflicts, returnOf),
	}
	if m.Event != nil {
		doc.Return = returnOf(m.Event)
	}
	return doc
}

func returnOf(e *ledger.Event) api.Return {
	p := e.Payload()
	return api.Return{
		Value: p.Value, Retcode: p.Retcode, Success: p.Success,
		Seq: e.Seq, Time: api.TimeOf(e.Occurred), Master: e.Master, Direct: e.Direct, Redacted: e.Redacted, Revision: api.RevisionOf(p.Revision()),
	}
}

func happeningOf(e ledger.Event) api.Happening {
	doc := api.Happening{Event: api.EventOf(e)}
	if e.Kind == subjects.Return {
		doc.Outcome = fleet.OutcomeOf(job.Judge(e.Record))
	}
	return doc
}

func partOf(p job.Part) api.Part {
	return api.Part{JID: p.Job.JID, Time: api.TimeOf(p.Job.Time), Fun: p.Job.Fun, Brief: p.Job.Brief, User: p.Job.User, Outcome: fleet.OutcomeOf(p.Outcome), Late: p.Late}
}

func causeOf(c states.Cause) api.Cause {
	return api.Cause{
		State: c.State, Function: c.Function, Message: c.Message, Minions: c.Minions, Since: api.TimeOf(c.Since),
		FirstMinion: c.First, FirstFailed: fleet.RefOf(c.FirstFailed), LastPassed: fleet.RefOf(c.LastPassed),
	}
}

func changeOf(c states.Change) api.StateChange {
	return api.StateChange{
		JID: c.Run.JID, Minion: c.Minion, Time: api.TimeOf(c.Run.Time), User: c.User, Schedule: c.Schedule,
		StateName: api.StateNameOf(c.StateName), Name: c.Name, Names: c.Subjects, Changes: c.Changes,
		Verdict: map[bool]job.Verdict{false: job.Changed, true: job.Failed}[c.Failed], Intent: string(c.Intent), Revision: api.RevisionOf(c.Run.Revision),
	}
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func stateOf(s states.State) api.FleetState {
	return api.FleetState{
		StateName: api.StateNameOf(s.StateName), Minions: s.Minions, Total: s.Total, Failing: s.Failing, Drifted: s.Drifted, Flapping: s.Flapping, Slow: s.Slow,
		Millis: millis(s.Duration), Longest: millis(s.Longest), Earlier: millis(s.Earlier), Slowed: s.Slowed, New: s.New,
	}
}

func instanceOf(in states.Instance) api.StateInstance {
	runOf := func(r states.StateRun) api.StateRun {
		doc := api.StateRun{Run: *fleet.RefOf(r.RunRef), Test: r.Test, Millis: millis(r.Duration)}
		doc.Verdict = r.Verdict
		return doc
	}
	return api.StateInstance{
		Minion: in.Minion, StateName: api.StateNameOf(in.StateName), Verdict: in.Verdict, Message: strings.ReplaceAll(in.Message, "<minion>", in.Minion),
		Flapping: in.Flapping, Since: fleet.RefOf(in.Since), Longer: in.Longer, History: api.List(in.History, runOf),
	}
}

func hitOf(h history.Hit) api.Hit {
	return api.Hit{JID: h.JID, Minion: h.Minion, Time: api.TimeOf(h.Time), Fun: h.Fun, Place: h.Place, Excerpt: h.Excerpt, Seq: h.Seq}
}

func outcomesOf(r job.Outcomes) api.Outcomes {
	doc := api.Outcomes{
		Summary: summaryOf(r.Job.Summary), Args: r.Job.Args, Unknown: r.Job.Unknown, Damage: r.Job.Damage, Gaps: api.List(r.Job.Gaps, gapOf),
		Parent: r.Job.Parent, Children: api.List(r.Job.Children, childOf), Groups: api.List(r.Groups, groupOf),
	}
	if r.Slowest != nil {
		doc.Slowest = new(groupOf(*r.Slowest))
	}
	return doc
}

func groupOf(g job.Group) api.Group {
	return api.Group{Outcome: fleet.OutcomeOf(g.Outcome), Key: g.Key, Minions: g.Minions, Late: g.Late, Unexpected: g.Unexpected, Trimmed: g.Trimmed, Returns: api.List(g.Returns, func(r job.ReturnRef) api.ReturnRef { return api.ReturnRef(r) })}
}

func periodOf(p job.Period) api.Period {
	return api.Period{Start: api.TimeOf(p.Start), Jobs: p.Jobs, Verdicts: p.Verdicts}
}

func gapOf(g job.Gap) api.Gap {
	return api.Gap{Seq: g.Seq, Master: g.Master, Minion: g.Minion, Cause: g.Cause, Count: g.Count, From: api.TimeOf(g.From), Until: api.TimeOf(g.Until), Certain: g.Certain}
}

// tokenOf returns the document of t, as it stands now.
func tokenOf(t auth.Token) api.Token {
	return api.Token{
		ID: t.ID, Name: t.Name, Role: string(t.Role.Public()), Minion: t.Minion, Scope: t.Scope, State: t.State(time.Now()),
		Created: api.TimeOf(t.Created), Expires: api.TimeOf(t.Expires), Revoked: api.TimeOf(t.Revoked),
	}
}

func revisionOf(r topology.Revision) api.Revision {
	return api.Revision{Revision: r.Number, Seq: r.Seq, Time: api.TimeOf(r.Time), Attribution: api.Attribution(r.Change), Counts: r.Counts, Ops: r.Sample}
}
