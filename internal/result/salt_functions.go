package result

import (
	"cmp"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// Functions returns the function in a job's fun, or those of a compound job.
func Functions(fun []byte) []string {
	if names, _ := texts(fun); len(names) > 0 {
		return names
	}
	return []string{msgpack.Text(fun)}
}

// OnMaster reports whether fun is a runner's or a wheel's.
func OnMaster(fun string) bool {
	return strings.HasPrefix(fun, "runner.") || strings.HasPrefix(fun, "wheel.")
}

// BareName returns the name of a runner's or a wheel's function as people type it.
func BareName(fun string) string {
	return strings.TrimPrefix(strings.TrimPrefix(fun, "runner."), "wheel.")
}

// StateFunctions is a glob that matches all of Salt's functions that [RunsStates] accepts.
const StateFunctions = "state.*"

// HonoursTest reports whether fun is known to change nothing with test=True. Many others take it and go ahead.
func HonoursTest(fun string) bool {
	return slices.Contains([]string{"state.apply", "state.highstate", "state.sls", "state.sls_id", "state.single", "state.top", "state.high", "state.test"}, fun)
}

// RunsStates reports whether fun returns state results when it works.
func RunsStates(fun string) bool {
	name, ok := strings.CutPrefix(fun, "state.")
	return fun == PlaybookFunction || fun == AdHocFunction || ok && slices.Contains([]string{
		"apply", "highstate", "sls", "sls_id", "top", "single", "high", "template", "template_str", "test", "pkg", "orchestrate",
	}, name)
}

// Probe is the function with which Salt asks whether a job is still running.
const Probe = "saltutil.find_job"

// Heartbeat is the function under which a master says that a job runs in one of its own
// processes. It answers as a probe does, and for all the job's minions.
const Heartbeat = "runner.ledger.running"

// ProbeTarget returns the job that a probe asks about.
func (p *Payload) ProbeTarget() string { return msgpack.Text(msgpack.At(p.Args, 0)) }

// Probed returns the job that a probe's return is about, and whether that runs.
// An empty answer shows only that the minion lives.
func (p *Payload) Probed() (jid string, running bool) {
	return cmp.Or(textAt(p.Value, "jid"), p.ProbeTarget()), msgpack.KindOf(p.Value) == msgpack.Map && msgpack.Len(p.Value) > 0
}

// IsLookup reports whether fun only asks about other jobs. Such jobs would
// drown the rest, so lists leave them out by default.
func IsLookup(fun string) bool {
	return fun == Probe || strings.HasPrefix(fun, "runner.jobs.") || strings.HasPrefix(fun, "jobs.") || slices.Contains(ledgerLookups, fun)
}

var ledgerLookups = []string{
	Heartbeat, "runner.ledger.jobs", "runner.ledger.job", "runner.ledger.wait", "runner.ledger.minion", "runner.ledger.status",
	"runner.ledger.changes", "runner.ledger.states", "runner.ledger.state", "runner.ledger.search", "runner.ledger.diff", "runner.ledger.targets",
}

// ReportsOnJobs reports whether fun answers with other jobs' calls or results.
func ReportsOnJobs(fun string) bool { return IsLookup(fun) || slices.Contains(reporters, fun) }

var reporters = []string{
	"saltutil.running", "saltutil.is_running", "saltutil.find_cached_job", ScheduleList, "schedule.job_status",
	"ret.get_jids", "ret.get_jid", "ret.get_fun",
}

// ScheduleList may answer with its jobs as YAML text.
const ScheduleList = "schedule.list"
