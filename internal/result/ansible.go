package result

import (
	"cmp"
	"fmt"
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// Ansible's jobs are stored in Salt's shapes: a host is a minion, and a task is a state result.
// This file has the little that those shapes lack. docs/reference/format.md describes it.

// A Tool is what has run a job.
type Tool string

// The tools. A job of ledger run is stored as Salt's cmd.run, and counts as Salt's.
const (
	Salt    Tool = "salt"
	Ansible Tool = "ansible"
)

// Tools lists them all.
var Tools = []Tool{Salt, Ansible}

// Minion returns the tool's word for a minion.
func (t Tool) Minion() string {
	if t == Ansible {
		return "host"
	}
	return "minion"
}

// State returns the tool's word for a state.
func (t Tool) State() string {
	if t == Ansible {
		return "task"
	}
	return "state"
}

// The functions of Ansible's jobs.
const (
	PlaybookFunction = "ansible-playbook"
	AdHocFunction    = "ansible"
)

// AnsibleKey is the field that holds the [AnsibleFacts] of each payload of an Ansible job.
const AnsibleKey = "ledger_ansible"

// AnsibleFacts are what a payload says beyond Salt's fields.
type AnsibleFacts struct {
	// Playbook is the same in each checkout of a playbook. An ad-hoc command has none.
	Playbook string `json:"playbook,omitempty"`
	// Inventory is a fingerprint of the inventory's files.
	Inventory string `json:"inventory,omitempty"`
	// Partial is true if the host was not given all of the playbook.
	Partial bool `json:"partial,omitempty"`
	// Handlers has the file and the id of each handler that the playbook has, whether that ran or not.
	Handlers [][]string `json:"handlers,omitempty"`
	// Unfinished says why the host has no verdict of its own: it was unreachable, or the run was cut short.
	Unfinished string `json:"unfinished,omitempty"`
	// Progress is in an expect, and says how far the run has come.
	Progress string `json:"progress,omitempty"`
}

func ansibleFactsOf(m msgpack.Value) *AnsibleFacts {
	if m == nil {
		return nil
	}
	var handlers [][]string
	for item := range msgpack.Items(m.Get("handlers")) {
		if pair, _ := texts(item); len(pair) == 2 {
			handlers = append(handlers, pair)
		}
	}
	return &AnsibleFacts{
		Handlers: handlers,
		Playbook: Clip(textAt(m, "playbook")), Inventory: textAt(m, "inventory"), Partial: msgpack.IsTrue(m.Get("partial")),
		Unfinished: Truncate(textAt(m, "unfinished")), Progress: Truncate(textAt(m, "progress")),
	}
}

// Progress returns how far a run has come, if the payload says so.
func (p *Payload) Progress() string {
	if p.Ansible == nil {
		return ""
	}
	return p.Ansible.Progress
}

// Unreachable starts the reason of a host that Ansible could not reach. Ansible's own words follow it.
const Unreachable = "unreachable: "

// WithoutQuote returns the reason of a missing minion, less what it quotes of an answer.
func WithoutQuote(reason string) string {
	if strings.HasPrefix(reason, Unreachable) {
		return Unreachable + Hidden
	}
	return reason
}

// adHoc stands in for the playbook of all ad-hoc commands.
const adHoc = "(ad hoc)"

// ansibleCall returns the call of a payload that has [AnsibleFacts].
func (p *Payload) ansibleCall() Call {
	// The options come last, and no rule masks a switch. An ad-hoc command's own "check=" is only text.
	options := msgpack.Value(msgpack.At(p.Args, msgpack.Len(p.Args)-1))
	c := Call{Playbook: cmp.Or(p.Ansible.Playbook, adHoc), Test: msgpack.IsTrue(options.Get("check")), Inline: p.Ansible.Playbook == ""}
	c.Name = c.Playbook
	c.Partial = c.Inline || p.Ansible.Partial || p.Ansible.Unfinished != ""
	c.Complete = !c.Partial
	given := options.Get("extra_vars")
	c.Given = fmt.Sprintf("%.8x", msgpack.Digest(given, msgpack.FromText(p.Ansible.Inventory)))
	return c.noting(given)
}

func (p *Payload) ansibleAnswer() answer {
	a := answer{tool: Ansible, stateRun: true, call: p.ansibleCall(), retcode: p.Retcode, unfinished: p.Ansible.Unfinished, handlers: p.Ansible.Handlers}
	a.run, a.empty = DecodeRun(p.Value, false), isEmptyRun(p.Value)
	a.withheld = a.run == nil && !a.empty
	return a
}

// taskKey is the field of a state result that makes it a task.
const taskKey = "__task__"

// A Task is what the result of one of Ansible's tasks has beyond that of a state.
type Task struct {
	// Status is "skipped", "ignored" or "rescued" if the task has neither passed nor failed its host.
	Status string `json:"status,omitempty"`
	Play   string `json:"play,omitempty"`
	Role   string `json:"role,omitempty"`
	Line   int    `json:"line,omitempty"`
	// Delegate is the host on which it ran, if that is another.
	Delegate string `json:"delegate,omitempty"`
	Handler  bool   `json:"handler,omitempty"`
	// AdHoc is true if it is a whole command, whose answer is wanted even if nothing has changed.
	AdHoc bool `json:"ad_hoc,omitempty"`
	// Names are the files, packages or services that it has changed.
	Names []string `json:"names,omitempty"`
}

// As in Ansible's recap, what a rescued task has changed does not count for its host's verdict.
const taskSkipped, taskRescued = "skipped", "rescued"

var taskStatuses = [...]string{taskSkipped, "ignored", taskRescued}

func (s *StateResult) decodeTask(m, id msgpack.Value) {
	s.Task = &Task{
		Status: textAt(m, "status"), Play: textAt(m, "play"), Role: textAt(m, "role"), Line: int(msgpack.Number(m.Get("line"))),
		Delegate: textAt(m, "delegate"), Handler: msgpack.IsTrue(m.Get("handler")), AdHoc: msgpack.IsTrue(m.Get("ad_hoc")),
	}
	s.Task.Names, _ = texts(m.Get("names"))
	// The key has the file too, since two files may give their tasks the same name.
	s.ID, s.Skipped = cmp.Or(msgpack.Text(id), s.ID), s.Task.Status == taskSkipped
}

// Status returns the word for how it has ended: its verdict, or else that of a task which fails nothing.
func (s *StateResult) Status() string {
	if s.Task == nil || s.Task.Status == "" {
		return string(s.Verdict)
	}
	return s.Task.Status
}

// Notable reports whether people want to see it without asking for all states.
func (s *StateResult) Notable() bool {
	return s.Verdict != OK || s.Task != nil && (s.Task.AdHoc || s.Task.Status != "" && !s.Skipped)
}

// Place says where it is written and where it ran, as far as that is known.
func (s *StateResult) Place() string {
	if s.Task == nil {
		return s.Source
	}
	var parts []string
	add := func(known bool, words ...any) {
		if known {
			parts = append(parts, fmt.Sprint(words...))
		}
	}
	add(s.Task.Line > 0, s.Source, ":", s.Task.Line)
	add(s.Task.Role != "", "role ", s.Task.Role)
	add(s.Task.Handler, "handler")
	add(s.Task.Delegate != "", "delegated to ", s.Task.Delegate)
	return strings.Join(parts, ", ")
}

// Tool returns the one whose states these are.
func (run Run) Tool() Tool {
	if len(run) > 0 && run[0].Task != nil {
		return Ansible
	}
	return Salt
}

// Asides counts the tasks that fail nothing, as in "; 2 skipped, 1 ignored". It is empty if there are none.
func (run Run) Asides() string {
	if run.Tool() != Ansible {
		return ""
	}
	counts := map[string]int{}
	for _, s := range run {
		counts[s.Status()]++
	}
	text, joint := "", "; "
	for _, status := range taskStatuses {
		if counts[status] > 0 {
			text, joint = fmt.Sprint(text, joint, counts[status], " ", status), ", "
		}
	}
	return text
}

// idleHandlers returns the aliases of the handlers that nothing has notified.
func (a answer) idleHandlers() (aliases []string) {
	if a.handlers == nil {
		return nil
	}
	ran := map[[2]string]bool{}
	for _, s := range a.run {
		ran[[2]string{s.Source, s.ID}] = true
	}
	for _, h := range a.handlers {
		if !ran[[2]string(h)] {
			aliases = append(aliases, taskAlias(h[0], h[1]).String())
		}
	}
	return aliases
}

// taskAlias stands for a task whatever its module and its arguments are.
func taskAlias(file, id string) mark { return markOf("task", file, id) }
