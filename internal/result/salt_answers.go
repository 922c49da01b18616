package result

import (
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
}

// answers takes a return apart for [judge], and reports whether its job has several functions.
func (p *Payload) answers() ([]answer, bool) {
	f := &p.salt
	unwrap := p.Wrapped() && !msgpack.IsNonzero(f.retcode) && !msgpack.IsFalse(f.success)
	if unwrap {
		f = f.envelope
	}
	c := call{msgpack.Text(f.fun), f.funArgs, f.value, f.retcode, f.success}
	switch {
	case unwrap:
		// A runner sets its exit code by returning it.
		if inner := c.value.Get("retcode"); !msgpack.IsNonzero(c.retcode) && msgpack.KindOf(inner) == msgpack.Int {
			c.retcode = inner
		}
		if run := orchestrated(c.value); run != nil {
			c.fun, c.value = "state.orchestrate", run
		}
	case several(c.retcode), several(c.success), several(f.fun) && several(c.value):
		return c.each(f.fun), true
	}
	a := c.answer()
	a.falseStep = msgpack.IsFalse(c.value) && RolloutOf(f.findMetadata()).Parent != ""
	return []answer{a}, false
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
		a := call{name, msgpack.At(c.args, i), part(c.value), part(c.retcode), part(c.success)}.answer()
		a.fun = cmp.Or(name, fmt.Sprint("function ", i+1))
		all = append(all, a)
	}
	return all
}

func (c call) answer() answer {
	if msgpack.Is(c.value, Masked) || msgpack.Is(c.value, trimmedValue) {
		c.value = nil
	}
	a := answer{retcode: c.retcode, success: c.success, run: DecodeRun(c.value, c.isTest()), failure: c.failure()}
	// A busy minion has said nothing of its states.
	a.stateRun = (a.run != nil || RunsStates(c.fun)) && a.failure != busy
	return a
}

func (c call) isTest() bool {
	for arg := range msgpack.Items(c.args) {
		if msgpack.IsTrue(msgpack.Get(arg, "test")) || strings.EqualFold(msgpack.Text(arg), "test=true") {
			return true
		}
	}
	return c.fun == "state.test"
}
