package job

import (
	"cmp"
	"context"
	"strings"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// MachineHealths returns a checkup of each minion that is part of any job, and of the
// services that are named for it.
//
// A minion's latest job decides, with two exceptions. A step of a rollout speaks
// only for its own service. And a job that went well, such as a ping, does not
// hide how the last state run or step went.
func MachineHealths(ctx context.Context, store *projections.Store, services map[string][]string) (all map[string]MachineHealth, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		all = map[string]MachineHealth{}
		x := examiner{rows: rows, jobs: map[string]class{}, stepped: map[string]bool{}}
		for id, row := range known(rows, "") {
			if row.Real > 0 {
				all[id] = x.examine(id, row.lastSeen(rows, id), services[id])
			}
		}
	})
	return all, err
}

// lookBack bounds the jobs of one minion that are passed over in each search.
const lookBack = 1000

// An examiner remembers what most minions have in common.
type examiner struct {
	rows    *projections.Rows
	jobs    map[string]class
	stepped map[string]bool // whether a service has had any step
}

type class struct{ step, lookup bool }

func (x examiner) classOf(jid string) class {
	c, ok := x.jobs[jid]
	if !ok {
		var h head
		x.rows.Get(heads+jid, &h)
		part := result.RolloutOf(h.Metadata)
		c = class{part.Parent != "" || part.Service != "", !h.terms()[workJob]}
		x.jobs[jid] = c
	}
	return c
}

func (x examiner) standing(at, minion string) (st standing, run *Run) {
	jid := at[rowkey.Width:]
	x.rows.Get(pairKey(standings, jid, minion), &st)
	return st, &Run{JID: jid, Time: cmp.Or(st.Time, rowkey.ParseTime(at)).UTC(), Outcome: outcomeIn(x.rows, jid, minion, st)}
}

func (x examiner) examine(minion string, seen time.Time, services []string) MachineHealth {
	c := MachineHealth{Seen: seen, Services: map[string]*Run{}}
	var latest, waiting *Run
	answered, passed := false, 0
	for at := range x.rows.Descend(term{byMinion, minion}.prefix(), "") {
		class := x.classOf(at[rowkey.Width:])
		passed++
		if passed > lookBack || latest != nil && (answered || seen.IsZero()) {
			break
		} else if answered && (class.step || class.lookup) {
			continue
		}
		st, run := x.standing(at, minion)
		switch {
		case class.lookup || latest != nil:
		case st.Verdict == Pending:
			waiting = cmp.Or(waiting, run)
		case st.Verdict == Missing && answered: // it has been heard from since
		case !class.step || st.Verdict == Missing: // silence is the whole machine's
			latest = run
		}
		if st.Returns != nil && !answered {
			answered, c.Master, c.Syndic = true, st.Master, st.Syndic
		}
	}
	stateRun := x.lastStateRun(minion)
	c.Latest = cmp.Or(decide(latest, stateRun), waiting)
	for _, service := range services {
		telling := stateRun
		step, ping := x.lastStep(minion, service)
		if step != nil && (stateRun == nil || step.Time.After(stateRun.Time)) {
			telling = step
		}
		c.Services[service] = cmp.Or(decide(latest, cmp.Or(telling, ping)), waiting)
	}
	return c
}

// decide returns the telling job, unless a later one went wrong.
func decide(latest, telling *Run) *Run {
	if telling == nil || latest != nil && latest.Time.After(telling.Time) && (latest.Verdict == Failed || latest.Verdict == Missing) {
		return latest
	}
	return telling
}

// lastStateRun returns the last that is no step.
func (x examiner) lastStateRun(minion string) *Run {
	passed := 0
	for at := range x.rows.Descend(runs+rowkey.Part(minion), "") {
		passed++
		if passed > lookBack {
			break
		} else if !x.classOf(at[rowkey.Width:]).step {
			_, run := x.standing(at, minion)
			return run
		}
	}
	return nil
}

// lastStep returns the last that has ended on the minion. A test run names no
// service, and is none. A ping that went well is returned only as such.
func (x examiner) lastStep(minion, service string) (step, ping *Run) {
	steps := term{byMetadata, result.RolloutKey + ".service=" + service}
	if _, ok := x.stepped[service]; !ok {
		x.stepped[service] = hasRows(x.rows, steps.prefix())
	}
	if !x.stepped[service] {
		return nil, nil
	}
	for at := range allOf([]seeker{anyOf(x.rows, steps), anyOf(x.rows, term{byMinion, minion})}, "", "") {
		if st, run := x.standing(at, minion); st.Verdict == OK && strings.HasPrefix(st.Fun, "test.") {
			ping = cmp.Or(ping, run)
		} else if st.Verdict != Pending && (ping == nil || st.Verdict != Missing) {
			return run, ping
		}
	}
	return nil, ping
}

// A MachineHealth is how a minion stands, and how each of its services does.
type MachineHealth struct {
	// Seen is when its latest return occurred, or zero if it never answered.
	Seen time.Time
	// Master and Syndic are those that it last answered through, if known.
	Master, Syndic string
	// Latest is the job that decides for the minion, or nil.
	Latest *Run
	// Services holds the job that decides for each service, or nil.
	Services map[string]*Run
}
