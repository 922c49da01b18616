package job

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowindex"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A MachineHealth is how a minion stands, and how each of its services does.
type MachineHealth struct {
	// Seen is when its latest return occurred, or zero if it never answered.
	Seen time.Time
	// Agentless is true if only Ansible knows it, so that it is never heard from unasked.
	Agentless bool
	// Retired is when it was, or zero.
	Retired time.Time
	// Master and Syndic are those that it last answered through, if known.
	Master, Syndic string
	// Latest is the job that decides for the minion, or nil.
	Latest *Run
	// Services holds the job that decides for each service, or nil.
	Services map[string]*Run
}

// MachineHealths returns the health of each minion that is part of any job, and of the
// services that are named for it.
//
// A minion's latest job decides, with two exceptions. A step of a rollout speaks
// only for its own service. And a job that went well, such as a ping, does not
// hide how the last state run or step went. What earlier state runs have left
// failing is not in this view.
func MachineHealths(ctx context.Context, store *projections.Store, services map[string][]string) (all map[string]MachineHealth, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		all = maps.Collect(projections.Across(rows, rows.Candidates(minions, "", rows.Sees), func(rows *projections.Rows) projections.Reader[MachineHealth] {
			return func(id string) (health MachineHealth, _ bool) {
				row := rowAt[minionRow](rows, minions+id)
				if row.Real == 0 {
					return health, false
				}
				return healthOf(rows, id, row, services[id]), true
			}
		}))
	})
	return all, err
}

// lookBack bounds the jobs of one minion that are passed over in each search.
const lookBack = 1000

type class struct{ step, lookup bool }

func classOf(rows *projections.Rows, jid string) class {
	return projections.Memo(rows, jid, func() class {
		h := rowAt[head](rows, heads+jid)
		rollout := result.RolloutOf(h.Metadata)
		return class{rollout.Parent != "" || rollout.Service != "", h.lookup()}
	})
}

func healthOf(rows *projections.Rows, minion string, row minionRow, services []string) MachineHealth {
	c := MachineHealth{Seen: row.lastSeen(rows, minion), Agentless: row.agentless(), Retired: row.Retired, Services: map[string]*Run{}}
	var latest, waiting *Run
	answered, passed := false, 0
	for at := range rows.Descend(term{byMinion, minion}.prefix(), "") {
		class := classOf(rows, at[rowkey.Width:])
		passed++
		if passed > lookBack || latest != nil && (answered || c.Seen.IsZero()) {
			break
		} else if answered && (class.step || class.lookup) {
			continue
		}
		part, run := runAt(rows, at, minion)
		switch {
		case class.lookup || latest != nil:
		case part.Verdict == Pending:
			waiting = cmp.Or(waiting, run)
		case part.Verdict == Missing && (answered || part.Excused): // it has been heard from since, or was not asked
		case result.RunsStates(part.Fun) && !part.Tried: // it was refused, queued or mistyped
		case !class.step || part.Verdict == Missing: // silence is the whole machine's
			latest = run
		}
		if part.Returns != nil && !answered && (!part.Host || c.Agentless) {
			answered, c.Master, c.Syndic = true, part.Master, part.Syndic
		}
	}
	stateRun := lastStateRun(rows, minion)
	if row.Ansible > 0 { // a run of one tool does not make up for the other's silence
		if missed := row.missed(rows, minion, c.Seen); missed != nil {
			latest, stateRun = missed, nil
		}
	}
	c.Latest = cmp.Or(decisiveRun(latest, stateRun), waiting)
	for _, service := range services {
		telling := stateRun
		step, ping := lastStep(rows, minion, service)
		if step != nil && (stateRun == nil || step.Time.After(stateRun.Time)) {
			telling = step
		}
		c.Services[service] = cmp.Or(decisiveRun(latest, cmp.Or(telling, ping)), waiting)
	}
	return c
}

// decisiveRun returns the telling job, unless a later one went wrong.
func decisiveRun(latest, telling *Run) *Run {
	if telling == nil || latest != nil && latest.Time.After(telling.Time) && (latest.Verdict == Failed || latest.Verdict == Missing) {
		return latest
	}
	return telling
}

// lastStateRun returns the last that is no step.
func lastStateRun(rows *projections.Rows, minion string) *Run {
	passed := 0
	for at := range rows.Descend(runs+rowkey.Part(minion), "") {
		passed++
		if passed > lookBack {
			break
		} else if !classOf(rows, at[rowkey.Width:]).step {
			_, run := runAt(rows, at, minion)
			return run
		}
	}
	return nil
}

// lastStep returns the last that has ended on the minion. A test run names no
// service, and is none. A ping that went well is returned only as such.
func lastStep(rows *projections.Rows, minion, service string) (step, ping *Run) {
	steps := term{byMetadata, result.RolloutKey + ".service=" + service}
	if !projections.Memo(rows, steps, func() bool { return hasRows(rows, steps.prefix()) }) {
		return nil, nil
	}
	for at := range rowindex.AllOf([]seeker{anyOf(rows, steps), anyOf(rows, term{byMinion, minion})}, "", "") {
		if part, run := runAt(rows, at, minion); part.Verdict == OK && strings.HasPrefix(part.Fun, "test.") {
			ping = cmp.Or(ping, run)
		} else if part.Verdict != Pending && (ping == nil || part.Verdict != Missing) {
			return run, ping
		}
	}
	return nil, ping
}
