package saltimport

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"jobledger/ledger"
)

// An array is a JSON array of events, as `jq -s` saves them. It may be larger than
// memory and on one line, so it is read item by item.
type array struct {
	*json.Decoder
	// limit bounds each item.
	limit *io.LimitedReader
	items int
}

var (
	arrayStart = regexp.MustCompile(`^\x{feff}?[\t\n ]*\[\s*[{\]]`)
	// undecided matches each start of that. Salt's log lines, such as "[WARNING ] …", are soon told apart.
	undecided = regexp.MustCompile(`^\x{feff}?[\t ]*(\[\s*)?$`)
)

// startsArray looks no further ahead than it must, since a live pipe may have no more yet.
func (l *lines) startsArray() bool {
	const bom = "\ufeff"
	for n := 1; l.unread == nil; n++ {
		ahead, err := l.in.Peek(n)
		if l.afterCR {
			ahead = bytes.TrimPrefix(ahead, []byte("\n"))
		}
		if err != nil || !undecided.Match(ahead) && !bytes.HasPrefix([]byte(bom), ahead) {
			return arrayStart.Match(ahead)
		}
	}
	return false
}

// item returns the next event of an array. It reports false if lines come next.
func (l *lines) item() (BusEvent, bool, error) {
	for l.array != nil || l.startsArray() {
		if l.array == nil {
			_, _ = l.in.ReadSlice('[') // which it has seen
			limit := &io.LimitedReader{R: io.MultiReader(bytes.NewReader([]byte("[")), l.in), N: 1}
			l.array = &array{Decoder: json.NewDecoder(limit), limit: limit}
			_, _ = l.array.Token()
		}
		a := l.array
		a.limit.N = 2 * ledger.MaxData
		e := BusEvent{Item: a.items + 1}
		if a.More() {
			var text json.RawMessage
			if err := a.Decode(&text); err != nil {
				return e, false, a.failure(e, err)
			}
			a.items++
			return e.parsed(text), true, nil
		} else if _, err := a.Token(); err != nil {
			return e, false, a.failure(e, err)
		}
		l.array, l.afterCR, l.in = nil, false, bufio.NewReaderSize(io.MultiReader(a.Buffered(), l.in), l.in.Size())
	}
	return BusEvent{}, false, nil
}

// failure ends the input: past a fault, nothing tells where the next item begins.
func (a *array) failure(e BusEvent, err error) error {
	switch {
	case a.limit.N == 0:
		err = errLongLine
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the array is cut short")
	}
	return fmt.Errorf("%s: %w", e.Where(), err)
}
