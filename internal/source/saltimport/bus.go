package saltimport

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/event"
	"jobledger/ledger"
	"jobledger/subjects"
)

// A BusEvent is one event of the bus, or the reason why some lines are none.
type BusEvent struct {
	// Line counts from 1. So does Item, which is set in its place for an event in an array.
	Line, Item int
	Tag        string
	Data       ledger.Value
	Err        error

	replayed bool
}

// Where tells a person where the event is.
func (e BusEvent) Where() string {
	if e.Item > 0 {
		return fmt.Sprint("item ", e.Item, " of the array")
	}
	return fmt.Sprint("line ", e.Line)
}

// Record returns the record of an event on a master's bus, or false if that is about no job.
func (e BusEvent) Record(master string) (ledger.Record, bool) {
	if e.replayed {
		return replayedRecord(e.Data)
	}
	return event.FromBus(e.Tag, e.Data, master)
}

// ReadBus yields the events of r as they arrive, in constant memory. It goes on
// after a bad line, and yields an error only if r itself fails.
//
// It takes what `salt-run state.event` prints (a tag, a tab and JSON, on one
// line or prettily on several), and objects of {"tag", "data"} as JSON lines
// or in an array. It also takes the objects of `ledger replay --json`.
func ReadBus(r io.Reader) iter.Seq2[BusEvent, error] {
	return func(yield func(BusEvent, error) bool) {
		in, err := decode(r)
		for l := (&lines{in: in}); err == nil; {
			var e BusEvent
			if e, err = l.event(); err == nil && !yield(e, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(BusEvent{}, err)
		}
	}
}

// separator ends the tag. It is a tab, unless a terminal or an editor made
// spaces of it.
var separator = regexp.MustCompile(`[\t ]+\{(?:\s*["}]|\s*$)`)

func (l *lines) event() (BusEvent, error) {
	var line []byte
	var err error
	for err == nil && len(bytes.TrimSpace(line)) == 0 {
		if e, ok, err := l.item(); ok || err != nil {
			return e, err
		}
		line, err = l.next()
	}
	e := BusEvent{Line: l.number}
	if errors.Is(err, errLongLine) {
		e.Err = err
		return e, nil
	} else if err != nil {
		return e, err
	}

	text := bytes.TrimSpace(line)
	if text[0] != '{' {
		at := separator.FindIndex(text)
		if at == nil {
			e.Err = errors.New("not a Salt event: expected a tag, a tab and a JSON object")
			return e, nil
		}
		e.Tag, text = string(text[:at[0]]), bytes.TrimLeft(text[at[0]:], "\t ")
	}
	if len(text) == 1 {
		text, e.Err = l.restOfPretty()
		if e.Err != nil {
			return e, nil
		}
	}
	return e.parsed(text), nil
}

// parsed returns the event with its JSON. Unless the event has a tag, that is in the JSON too.
func (e BusEvent) parsed(text []byte) BusEvent {
	e.Data, e.Err = msgpack.FromJSON(text, ledger.MaxDepth+2)
	if errors.Is(e.Err, msgpack.ErrTooDeep) {
		e.Err = fmt.Errorf("the event is nested deeper than the limit of %d levels", ledger.MaxDepth)
	}
	e.replayed = e.Err == nil && e.Tag == "" && isReplayed(e.Data)
	if e.replayed {
		e.Data, e.Err = msgpack.FromMarkedJSON(text, ledger.MaxDepth+2)
		if msgpack.IsTrue(e.Data.Get("lost")) {
			e.Err = fmt.Errorf("event %s was lost from the ledger that printed this", e.Data.Get("seq"))
		}
	} else if e.Err == nil && e.Tag == "" {
		e.Tag, e.Data = msgpack.Text(e.Data.Get("tag")), e.Data.Get("data")
		if e.Tag == "" || msgpack.KindOf(e.Data) != msgpack.Map {
			e.Err = errors.New(`not a Salt event: an object needs "tag" and "data"`)
		}
	}
	return e
}

// restOfPretty reads an object whose opening brace stood alone. Its lines are
// indented, so one that is not either closes it or starts the next event.
func (l *lines) restOfPretty() ([]byte, error) {
	text := []byte("{")
	for {
		line, err := l.next()
		switch {
		case err != nil && !errors.Is(err, errLongLine):
			return text, nil // the JSON is cut short, and the next read fails again
		case err != nil || len(text) > ledger.MaxData:
			return nil, errLongLine
		case len(line) == 0 || line[0] == ' ' || line[0] == '\t':
			text = append(text, line...)
		case line[0] == '}':
			return append(text, line...), nil
		default:
			l.back(line)
			return text, nil
		}
	}
}

// isReplayed reports whether a line of JSON is one that `ledger replay` printed.
func isReplayed(line ledger.Value) bool {
	return line.Get("tag") == nil && msgpack.KindOf(line.Get("seq")) == msgpack.Int && line.Get("subject") != nil
}

// replayedRecord returns the record in such a line. The ledger's own events,
// changes to the topology, stubs and lost events have none.
func replayedRecord(line ledger.Value) (ledger.Record, bool) {
	text := func(key string) string { return msgpack.Text(line.Get(key)) }
	r := ledger.Record{Kind: subjects.Kind(text("kind")), JID: text("jid"), Minion: text("minion"), Master: text("master"), Data: line.Get("data")}
	r.Occurred, _ = time.Parse(time.RFC3339, text("time")) // else it occurs now
	return r, r.Kind.OfJob()
}
