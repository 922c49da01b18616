// Package result knows what a job's payloads mean. They have Salt's shapes, and this is where
// the log, the views and the pages agree on them. It is pure.
package result

import (
	"crypto/sha256"
	"iter"
	"slices"
	"strings"
	"time"

	"jobledger/internal/encoding/msgpack"
)

// A Digest stands for the part of a payload that makes it what it is.
type Digest = [sha256.Size]byte

// IsReturn reports whether a load has the shape of a return.
func IsReturn(data []byte) bool { return msgpack.Get(data, "return") != nil }

// MinionLists returns the fields of a publish or expect that list minions. The
// load that a syndic forwards spells the key with a capital.
func MinionLists(data []byte) [][]byte {
	return [][]byte{msgpack.Get(data, "minions"), msgpack.Get(data, "Minions")}
}

// Minions returns the sorted ids that a publish or an expect waits for.
func Minions(data []byte) []string {
	var ids []string
	for _, list := range MinionLists(data) {
		for id := range msgpack.Items(list) {
			ids = append(ids, msgpack.Text(id))
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Removed yields the JIDs that an erasure or an expiry names.
func Removed(data []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for jid := range msgpack.Items(msgpack.Get(data, "jids")) {
			if !yield(msgpack.Text(jid)) {
				return
			}
		}
	}
}

// CallDigest identifies what a publish asks. Publishes of one JID with equal calls
// are parts of one job; with different calls, a collision. The user is left
// out, because a syndic passes a job on under its own. So are a runner's
// arguments: one that records its own start cannot spell them as Salt does.
func CallDigest(data []byte) Digest {
	args := msgpack.Get(data, "arg")
	if args == nil || OnMaster(msgpack.Text(msgpack.Get(data, "fun"))) {
		args = msgpack.List()
	}
	return msgpack.Digest(msgpack.Get(data, "fun"), args)
}

// AudienceDigest identifies whom a publish or an expect addresses, and on whose behalf.
func AudienceDigest(data []byte) Digest {
	values := [][]byte{msgpack.Get(data, "tgt"), msgpack.Get(data, "syndic"), msgpack.Get(data, "user")}
	for _, id := range Minions(data) {
		values = append(values, msgpack.FromText(id))
	}
	return msgpack.Digest(values...)
}

// ReturnDigest identifies what a return says, without the stamps and echoes that
// depend on the route it took. A route that drops a zero retcode or a true
// success has changed nothing.
func ReturnDigest(data []byte) Digest {
	value := msgpack.Get(data, "return")
	if Envelope(data) != nil {
		value = msgpack.Set(value, "_stamp", nil)
	}
	retcode, success := msgpack.Get(data, "retcode"), msgpack.Get(data, "success")
	if msgpack.KindOf(retcode) == msgpack.Int && !msgpack.IsNonzero(retcode) {
		retcode = nil
	}
	if msgpack.IsTrue(success) {
		success = nil
	}
	return msgpack.Digest(value, retcode, success)
}

// Envelope returns the map in which a runner or wheel wraps its own return,
// success and arguments, or nil if data is a minion's return.
func Envelope(data []byte) []byte {
	value := msgpack.Get(data, "return")
	fun := msgpack.Text(msgpack.Get(value, "fun"))
	if !OnMaster(fun) {
		return nil
	}
	// A minion can return such a map too: saltutil.find_job does.
	if outer := msgpack.Get(data, "fun"); outer != nil && msgpack.Text(outer) != fun {
		return nil
	}
	return value
}

// OnMaster reports whether fun is a runner's or a wheel's.
func OnMaster(fun string) bool {
	return strings.HasPrefix(fun, "runner.") || strings.HasPrefix(fun, "wheel.")
}

// Probe is the function with which Salt asks whether a job is still running.
const Probe = "saltutil.find_job"

// IsLookup reports whether fun only asks about other jobs. Such jobs would
// drown the rest, so lists leave them out by default.
func IsLookup(fun string) bool {
	return fun == Probe || strings.HasPrefix(fun, "runner.jobs.") || strings.HasPrefix(fun, "jobs.") || slices.Contains(ownLookups, fun)
}

// ReportsOnJobs reports whether fun answers with other jobs' calls or results.
func ReportsOnJobs(fun string) bool { return IsLookup(fun) || slices.Contains(reporters, fun) }

var reporters = []string{
	"saltutil.running", "saltutil.is_running", "saltutil.find_cached_job", "schedule.list", "schedule.job_status",
	"ret.get_jids", "ret.get_jid", "ret.get_fun",
}

var ownLookups = []string{"runner.ledger.jobs", "runner.ledger.job", "runner.ledger.wait", "runner.ledger.minion", "runner.ledger.status"}

// Fun returns the function of a payload: a string, or a list of them.
func Fun(data []byte) []byte {
	if fun := msgpack.Get(data, "fun"); fun != nil {
		return fun
	}
	return msgpack.Get(Envelope(data), "fun")
}

// Metadata returns the map that the caller attached to a job, or nil.
func Metadata(data []byte) []byte {
	places := [][]byte{data, msgpack.Get(data, "kwargs")}
	for arg := range msgpack.Items(msgpack.Get(data, "arg")) {
		if msgpack.IsTrue(msgpack.Get(arg, "__kwarg__")) {
			places = append(places, arg)
		}
	}
	for _, place := range places {
		if metadata := msgpack.Get(place, "metadata"); msgpack.KindOf(metadata) == msgpack.Map {
			return metadata
		}
	}
	return nil
}

// RolloutKey is where a job's metadata says what part it has in a rollout.
const RolloutKey = "ledger_rollout"

// A Rollout is a job's part in one. A step has a Parent, a Service and a Label;
// the parent may have the JID of the rollout that it Resumes.
type Rollout struct{ Parent, Service, Label, Resumes string }

// RolloutOf reads a job's metadata.
func RolloutOf(metadata []byte) Rollout {
	m := msgpack.Get(metadata, RolloutKey)
	text := func(key string) string { return msgpack.Text(msgpack.Get(m, key)) }
	return Rollout{text("parent"), text("service"), text("label"), text("resumes")}
}

// SelfStarted reports whether a return is a whole job by itself, for which no
// publish will come: salt-call, a schedule, a runner or a wheel.
func SelfStarted(data []byte) bool {
	return msgpack.Get(data, "tgt") != nil || msgpack.Get(data, "schedule") != nil || Envelope(data) != nil
}

// Stamp returns the time at which a Salt master saw the payload.
func Stamp(data []byte) (time.Time, bool) {
	text := msgpack.Text(msgpack.Get(data, "_stamp"))
	for _, layout := range []string{"2006-01-02T15:04:05", time.RFC3339, time.DateTime, time.DateTime + "Z07:00", "2006-01-02_15:04:05"} {
		if t, err := time.Parse(layout, text); err == nil && t.UTC().Year() > 1 && t.UTC().Year() <= 9999 {
			return t.UTC(), true
		}
	}
	return time.Time{}, false
}
