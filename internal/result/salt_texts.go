package result

import (
	"iter"

	"jobledger/internal/encoding/msgpack"
	"jobledger/subjects"
)

// InArguments is the place of a text that a job was given.
const InArguments = "arguments"

// Texts yields what people and programs have written in a payload, each with its place: [InArguments],
// the id of a state, or nothing. It leaves out the names of Salt's own fields.
func (p *Payload) Texts(arguments bool) iter.Seq2[string, string] {
	return func(yield func(place, text string) bool) {
		if p.Kind == subjects.Return && !textsIn(Unwrap(p.Fun, p.Value, p.Retcode), "", yield) {
			return
		} else if arguments {
			textsIn(p.Args, InArguments, yield)
		}
	}
}

func textsIn(v []byte, place string, yield func(place, text string) bool) bool {
	if msgpack.IsText(v) {
		return yield(place, msgpack.Text(v))
	} else if msgpack.KindOf(v) == msgpack.Int {
		return yield(place, msgpack.Value(v).String())
	}
	for _, s := range DecodeRun(v, false).ByBlame() {
		if !yield(s.ID, s.Comment) || !textsIn(s.Changes, s.ID, yield) || !textsIn(s.Warnings, s.ID, yield) || !yield(s.ID, s.Name) || !yield(s.ID, s.ID) {
			return false
		}
	}
	for item := range msgpack.Items(v) {
		if !textsIn(item, place, yield) {
			return false
		}
	}
	for key, value := range msgpack.Pairs(v) {
		if IsStateKey(key) && msgpack.Get(value, "result") != nil && !msgpack.Is(key, noStates) || msgpack.Is(key, KeywordsKey) {
			continue
		}
		if place == InArguments && msgpack.KindOf(value) != msgpack.Map && !yield(place, msgpack.Text(key)+"="+prose(value)) { // as people type it
			return false
		} else if !textsIn(value, place, yield) || !textsIn(key, place, yield) {
			return false
		}
	}
	return true
}
