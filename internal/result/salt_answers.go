package result

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// retcodeStatesFailed is also what some versions give a test run.
const retcodeStatesFailed = 2

// A call is what one function of a job was given, and what it answered.
type call struct {
	fun                           string
	args, value, retcode, success msgpack.Value
	overSSH                       bool
	// unchecked is true unless a minion has already turned a false result into a retcode.
	unchecked bool
}

// answers takes a return apart for [judge], and reports whether its job has several functions.
func (p *Payload) answers() ([]answer, bool) {
	if p.Ansible != nil {
		return []answer{p.ansibleAnswer()}, false
	}
	f := &p.salt
	unwrap := p.Wrapped() && !msgpack.IsNonzero(f.retcode) && !msgpack.IsFalse(f.success)
	if unwrap {
		f = f.envelope
	}
	c := call{fun: msgpack.Text(f.fun), args: f.funArgs, value: f.value, retcode: f.retcode, success: f.success, unchecked: unwrap || f.schedule != nil}
	switch {
	case unwrap:
		// A runner sets its exit code by returning it.
		if inner := c.value.Get("retcode"); !msgpack.IsNonzero(c.retcode) && msgpack.KindOf(inner) == msgpack.Int {
			c.retcode = inner
		}
	case several(c.retcode), several(c.success), several(f.fun) && several(c.value):
		return c.each(f.fun), true
	case c.retcode == nil && c.success == nil:
		c = c.outOfSSH()
	}
	a := c.answer()
	a.falseStep = msgpack.IsFalse(c.value) && RolloutOf(f.findMetadata()).Parent != ""
	return []answer{a}, false
}

// sshKeys are those of the map that salt-ssh stores in place of a result.
var sshKeys = []string{ValueKey, "jid", "id", "fun", "fun_args", "retcode", "success", OutputterKey, "stdout", "stderr", "parsed", "data", "_error", "_stamp"}

// fromSSH reports whether a result is such a map: a host's whole return, or else what ssh printed.
func fromSSH(value msgpack.Value) bool {
	for key := range msgpack.Pairs(value) {
		if !slices.Contains(sshKeys, msgpack.Text(key)) {
			return false
		}
	}
	return value.Get(ValueKey) != nil || value.Get("stderr") != nil && value.Get("retcode") != nil
}

// outOfSSH unwraps a return of salt-ssh, which has no retcode of its own.
func (c call) outOfSSH() call {
	if !fromSSH(c.value) {
		c.overSSH = strings.HasPrefix(msgpack.Text(c.value), "ssh: ") && !strings.HasPrefix(c.fun, "cmd.") && c.fun != "test.echo"
		return c
	}
	outer := c.value
	c.overSSH, c.unchecked, c.value = true, true, either(outer.Get(ValueKey), outer)
	if outer.Get(ValueKey) != nil {
		c.retcode, c.success = outer.Get("retcode"), outer.Get("success")
	}
	return c
}

func several(field []byte) bool { return msgpack.Len(field) > 0 && !msgpack.IsText(field) }

// maxFunctions bounds the work of judging one return.
const maxFunctions = 1000

// each takes apart a job of several functions. Its fields are maps by function,
// or lists if the minion has multifunc_ordered.
func (c call) each(funs msgpack.Value) (all []answer) {
	names, _ := texts(funs)
	for _, field := range []msgpack.Value{c.retcode, c.success} {
		if len(names) == 0 && several(field) {
			for name := range msgpack.Pairs(field) {
				names = append(names, msgpack.Text(name))
			}
			names = append(names, make([]string, msgpack.Len(field)-len(names))...)
		}
	}
	for i, name := range names[:min(len(names), maxFunctions)] {
		part := func(field msgpack.Value) msgpack.Value {
			switch msgpack.KindOf(field) {
			case msgpack.Map:
				return field.Get(name)
			case msgpack.Array:
				return msgpack.At(field, i)
			}
			return field
		}
		if i > slices.Index(names, name) && msgpack.KindOf(c.value) == msgpack.Map {
			continue // a map holds one answer for a repeated function
		}
		a := call{fun: name, args: msgpack.At(c.args, i), value: part(c.value), retcode: part(c.retcode), success: part(c.success)}.answer()
		a.fun = cmp.Or(name, fmt.Sprint("function ", i+1))
		all = append(all, a)
	}
	return all
}

func isEmptyRun(value msgpack.Value) bool {
	return msgpack.KindOf(value) == msgpack.Map && msgpack.Len(value) == 0
}

func (c call) answer() answer {
	a := answer{retcode: c.retcode, success: c.success}
	a.withheld = c.value == nil || msgpack.Is(c.value, Masked) || bytes.Contains(c.value, []byte(trimmedValue)) && trimmed(c.value)
	if a.withheld && msgpack.IsText(c.value) {
		c.value = nil
	}
	if run := orchestrated(c.fun, c.value); run != nil {
		c.fun, c.value = "state.orchestrate", run
	}
	a.stateRun = RunsStates(c.fun) || HasStates(c.value)
	if a.stateRun {
		a.call = callOf(c.fun, c.args)
		a.run = DecodeRun(c.value, a.call.Test)
		a.empty = isEmptyRun(c.value)
		a.queued = a.run == nil && msgpack.IsTrue(c.value.Get("queued"))
	}
	if a.run == nil {
		c.findFailure(&a)
	}
	return a
}
