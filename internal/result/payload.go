// Package result says what a job's payloads mean. [Decode] turns one into a [Payload], and
// the log, the views and the pages all go by that. It is pure.
//
// The model (payload.go, run.go) and its rules (verdict.go, cause.go) are neutral. Only
// the files salt_*.go know Salt's field names, functions and messages, and ansible.go what Ansible adds.
package result

import (
	"slices"
	"sync"

	"jobledger/internal/encoding/msgpack"
	"jobledger/subjects"
)

// A Payload is the data of a job's record, decoded. It shares the memory of Data, must not be
// changed, and is safe for concurrent use. What the data lacks is zero.
type Payload struct {
	Kind subjects.Kind
	Data msgpack.Value
	Publish
	Return
	// Reason says why minions are missing. They are Excused if that may be no fault of theirs:
	// an outage may have lost their answers, or the job was cut short.
	Reason  string
	Excused bool
	// Ansible is set in the jobs of Ansible.
	Ansible *AnsibleFacts

	salt      saltFields
	judged    sync.Once
	judgement Judgement
	printed   sync.Once
	print     string
}

// A Publish is what a job asks, and of whom. Returns echo most of it.
type Publish struct {
	// Fun and Target are each a string or a list of strings. Metadata is the caller's own map.
	Fun, Args, Target, Metadata        msgpack.Value
	JID                                string // as the data claims
	TargetType, User, Schedule, Syndic string
	Timeout                            float64 // in seconds
	// Announced is true of the bus's announcement of a job, which lacks the job's options.
	Announced bool
	// Forwarded is true if syndics may know minions that the master does not.
	Forwarded bool
	// Batch is set if the job is sent in slices.
	Batch Batch
	// Parent is the orchestration that started the job, in the step of this name.
	Parent, Step string
}

// A Batch is a job that is sent to a few minions at a time.
type Batch struct {
	// Target, TargetType and Minions are those of the whole batch. Its first slice has them.
	Target     msgpack.Value
	TargetType string
	Minions    []string
	// Salt 3006 gives each later slice a JID of its own. The slice then says what batch it is Of,
	// and the batch's job expects those minions in that Slice, and has a copy of each return.
	Of, Slice string
}

// IsSlice reports whether the job of this JID only repeats part of a batch's job.
func (p *Publish) IsSlice(jid string) bool { return p.Batch.Of != "" && p.Batch.Of != jid }

// A Return is what one minion answered. [Payload.Judge] says how that went.
type Return struct {
	Minion                  string // as the data claims
	Resource                string // what the minion answers for, if not for itself
	Value, Retcode, Success msgpack.Value
	// SelfStarted is true of a return that is a whole job, for which no publish will come.
	// It TargetsItself if the master made its minion the job's target.
	SelfStarted, TargetsItself bool
	// NoCache is true if Value must not be stored.
	NoCache bool
}

// Function returns Fun, unless the job has several.
func (p *Publish) Function() string { return msgpack.Text(p.Fun) }

// Minions returns the sorted ids that a publish, an expect or a missing record lists.
func (p *Payload) Minions() []string {
	ids, _ := p.ListedMinions()
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Masked stands in the place of a secret.
const Masked = "[redacted]"

// RolloutKey is where a job's metadata says what part it has in a rollout.
const RolloutKey = "ledger_rollout"

// RetryKey is where a job's metadata names the job that it runs again.
const RetryKey = "ledger_retry"

// RetryOf reads a job's metadata.
func RetryOf(metadata msgpack.Value) string { return textAt(metadata, RetryKey) }

// A Rollout is a job's part in one. A step has a Parent, a Service and a Label;
// the parent may have the JID of the rollout that it Resumes.
type Rollout struct{ Parent, Service, Label, Resumes string }

// RolloutOf reads a job's metadata.
func RolloutOf(metadata msgpack.Value) Rollout {
	m := metadata.Get(RolloutKey)
	return Rollout{textAt(m, "parent"), textAt(m, "service"), textAt(m, "label"), textAt(m, "resumes")}
}

func textAt(m []byte, key string) string { return msgpack.Text(msgpack.Get(m, key)) }

// texts returns the items of a list, or nil if there is no list. It reports
// whether the value is a list of strings or nothing.
func texts(list []byte) (items []string, ok bool) {
	if kind := msgpack.KindOf(list); kind != msgpack.Array {
		return nil, kind == msgpack.Absent || kind == msgpack.Null
	}
	items, ok = []string{}, true
	for item := range msgpack.Items(list) {
		items, ok = append(items, msgpack.Text(item)), ok && msgpack.IsText(item)
	}
	return items, ok
}
