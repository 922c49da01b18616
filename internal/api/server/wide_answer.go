package server

import (
	"bufio"
	"maps"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/budget"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/spill"
)

// mostHeld is how much of one wide answer may stay in memory.
const mostHeld = 48 << 20

// A wideAnswer is a document with a map that has an entry for each minion, and so any size.
//
// The entries are encoded in the order of the log, and set aside. So the answer has its length and
// its order before it begins, and a slow client holds nothing that another would have to wait for.
type wideAnswer struct {
	r       *request
	store   spill.Store
	entries map[string]spill.Part
	buffer  *bufio.Writer
	encoder msgpack.Writer
	// room is how many bytes it has been granted, of which it has used some.
	room, used int
	grants     []func()
}

func (r *request) newWideAnswer() *wideAnswer {
	a := &wideAnswer{r: r, entries: map[string]spill.Part{}, room: budget.Small}
	// The request's own account is settled after each minion.
	overflow := budget.With(r.Context(), &budget.Account{Kept: r.limits.answers})
	a.store = spill.Store{
		Room:       a.hasRoom,
		BeforeFile: func() error { return r.hold(r.limits.files, 1) },
		Moved:      a.giveBack,
		Overflow:   func(n int) error { return budget.Keep(overflow, n) },
	}
	a.buffer = bufio.NewWriter(&a.store)
	a.encoder = msgpack.Writer{To: a.buffer, JSON: !r.acceptsMsgpack()}
	r.held = append(r.held, a.store.Close, a.giveBack, func() { budget.Settle(overflow) })
	return a
}

func (a *wideAnswer) hasRoom(n int) bool {
	const step = 1 << 20
	if a.used+n > a.room && a.room < mostHeld {
		if release, ok := a.r.limits.spare.TryTake(step); ok {
			a.room, a.grants = a.room+step, append(a.grants, release)
		}
	}
	if a.used+n > a.room {
		return false
	}
	a.used += n
	return true
}

func (a *wideAnswer) giveBack() {
	for _, release := range a.grants {
		release()
	}
	a.grants = nil
}

// set has write encode a minion's entry, in place of any earlier one.
func (a *wideAnswer) set(id string, write func(*msgpack.Writer)) error {
	write(&a.encoder)
	if a.encoder.Err == nil {
		a.encoder.Err = a.buffer.Flush()
	}
	a.entries[id] = a.store.Cut()
	return a.encoder.Err
}

// send answers with doc, and the entries in place of one of its fields.
func (a *wideAnswer) send(doc any, field string) error {
	mediaType := api.Msgpack
	if a.encoder.JSON {
		mediaType = api.JSON
	}
	return a.write(doc, field, func(length int64) *bufio.Writer {
		return bufio.NewWriterSize(a.r.begin(mediaType, length), int(min(length, stride)))
	})
}

// write writes the document to what begin returns for its length.
func (a *wideAnswer) write(doc any, field string, begin func(length int64) *bufio.Writer) error {
	frame, err := msgpack.Marshal(doc)
	if err != nil {
		return err
	}
	ids := slices.Sorted(maps.Keys(a.entries))
	var length byteCount
	w := msgpack.Writer{To: &length, JSON: a.encoder.JSON}
	_ = w.Document(frame, field, ids, func(id string) error { // counting cannot fail
		length += byteCount(a.entries[id].Size)
		return nil
	})
	body := begin(int64(length))
	w.To = body
	if err := w.Document(frame, field, ids, func(id string) error { return a.store.Copy(body, a.entries[id]) }); err != nil {
		return err
	}
	return body.Flush()
}

type byteCount int64

func (n *byteCount) Write(b []byte) (int, error) {
	*n += byteCount(len(b))
	return len(b), nil
}

func (r *request) acceptsMsgpack() bool { return strings.Contains(r.Header.Get("Accept"), "msgpack") }
