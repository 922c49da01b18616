package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"jobledger/internal/api"
)

// memoryKey is followed by a receiver's name. A key that was deleted could not be swapped, so it is set to forgotten.
const memoryKey, forgotten = "memory.", "{}"

// A memory is all that is known for one receiver.
type memory struct {
	// Cursor is the last event that has been looked at, and Restored the last that came from a backup.
	Cursor   uint64 `json:"cursor"`
	Restored uint64 `json:"restored,omitempty"`

	// Causes are those that are open or about to be, and Resolved those that would flap if they came back.
	Causes   map[string]*cause   `json:"causes"`
	Resolved map[string]resolved `json:"resolved"`
	// Waves gather the corrective changes by state, and the silent and the returned minions.
	Waves map[string]*wave `json:"waves"`
	// Ended are the jobs that wait until EndedDue, and Told the latest that have had their message.
	Ended    []string  `json:"ended,omitempty"`
	EndedDue time.Time `json:"ended_due,omitzero"`
	Told     []string  `json:"told,omitempty"`
	// Silent are the minions that were reported so. Any that fell silent before Listened is old news.
	Silent   []string  `json:"silent,omitempty"`
	Listened time.Time `json:"listened"`
	Damage   damage    `json:"damage,omitzero"`

	Outbox []message `json:"outbox,omitempty"`
	// NotBefore is from a Retry-After, and holds only for the [Receiver.address] that has asked for it.
	NotBefore time.Time `json:"not_before,omitzero"`
	Address   string    `json:"address,omitempty"`
	// Refused is since when the first message has been refused as such.
	Refused time.Time `json:"refused,omitzero"`
}

// A record is a memory in the bucket. Servers that do not watch read only its Deliveries.
type record struct {
	Format     int            `json:"format"`
	Deliveries api.Deliveries `json:"deliveries"`
	// Memory is JSON, compressed with zstd.
	Memory []byte `json:"memory"`
}

const (
	recordFormat = 1
	// maxPacked lets a record fit into NATS's usual 1 MiB, as base64.
	maxPacked  = 640 << 10
	maxBacklog = 5000
	// bucketTime is how long one request to the bucket may take.
	bucketTime = 5 * time.Second
)

var (
	packer, _   = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true)) // only options can fail
	unpacker, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
)

func emptyMemory() memory {
	return memory{Causes: map[string]*cause{}, Resolved: map[string]resolved{}, Waves: map[string]*wave{}}
}

// read returns the receiver's record, and shows its deliveries. The revision is 0 if there is none.
func (w *watcher) read(ctx context.Context) (r record, revision uint64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, bucketTime)
	defer cancel()
	value, revision, err := w.bucket.Read(ctx, memoryKey+w.Name)
	if err != nil || revision == 0 {
		return r, 0, err
	}
	if json.Unmarshal(value, &r) == nil && r.Format > recordFormat {
		return r, 0, errors.New("a newer release has written its backlog: upgrade this server")
	}
	w.shown.Store(&r.Deliveries)
	return r, revision, nil
}

// load replaces the memory by the bucket's. A receiver that has none starts at the end of the log.
func (w *watcher) load(ctx context.Context) error {
	r, revision, err := w.read(ctx)
	if err != nil {
		return err
	}
	w.memory, w.deliveries, w.revision, w.committed = emptyMemory(), r.Deliveries, revision, nil
	text, err := unpacker.DecodeAll(r.Memory, nil)
	if err == nil && json.Unmarshal(text, &w.memory) == nil {
		return nil
	} else if r.Format != 0 {
		w.logger.Error("the backlog of a receiver is damaged, and it starts anew", "dropped", w.deliveries.Backlog)
		w.memory = emptyMemory()
		w.deliveries.Dropped += uint64(w.deliveries.Backlog)
	}
	if w.memory.Cursor, err = w.Log.Head(ctx); err != nil {
		return err
	}
	if w.memory.Restored, err = w.Storage.Restored(ctx); err != nil {
		return err
	}
	w.memory.Listened = time.Now()
	return w.commit(ctx)
}

// commit stores the memory if it has changed. After an error, only [watcher.load] can tell what is stored.
func (w *watcher) commit(ctx context.Context) error {
	packed := w.pack()
	w.deliveries.Backlog, w.deliveries.Oldest = len(w.memory.Outbox), ""
	if len(w.memory.Outbox) > 0 {
		w.deliveries.Oldest = api.TimeOf(w.memory.Outbox[0].Time)
	}
	value, _ := json.Marshal(record{recordFormat, w.deliveries, packed}) // always encodes
	if bytes.Equal(value, w.committed) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, bucketTime)
	defer cancel()
	revision, err := w.bucket.Update(ctx, memoryKey+w.Name, value, w.revision)
	if err != nil {
		return fmt.Errorf("cannot store its backlog: %w", err)
	}
	w.revision, w.committed = revision, value
	w.shown.Store(new(w.deliveries))
	return nil
}

// pack encodes the memory, and sheds what does not fit.
func (w *watcher) pack() []byte {
	w.drop(len(w.memory.Outbox) - maxBacklog)
	for {
		text, _ := json.Marshal(w.memory) // always encodes
		if packed := packer.EncodeAll(text, nil); len(packed) <= maxPacked {
			return packed
		}
		w.shed()
	}
}

// drop takes the oldest messages from the outbox. The very first stays, since it may be on its way.
func (w *watcher) drop(n int) {
	if n > 0 {
		w.memory.Outbox = slices.Delete(w.memory.Outbox, 1, 1+n)
		w.noteDropped(n)
	}
}

func (w *watcher) noteDropped(n int) {
	w.deliveries.Dropped += uint64(n)
	w.logger.Warn("messages for a receiver were dropped", "count", n)
}

// shed makes room at the cost of old messages, or else of the narrowest waves and causes.
func (w *watcher) shed() {
	switch m := &w.memory; {
	case len(m.Outbox) > 100:
		w.drop(len(m.Outbox) / 10)
	case len(m.Resolved) > 1000:
		clear(m.Resolved)
	case len(m.Waves) > len(m.Causes):
		w.noteDropped(dropNarrowest(m.Waves, func(w *wave) int { return len(w.Data.Minions) }))
	case len(m.Causes) > 0:
		w.noteDropped(dropNarrowest(m.Causes, func(c *cause) int { return len(c.Data.Minions) }))
	default:
		w.noteDropped(len(m.Outbox) + len(m.Ended))
		m.Outbox, m.Ended, m.Told, m.Silent, m.Resolved = nil, nil, nil, nil, map[string]resolved{}
	}
}

func dropNarrowest[T any](all map[string]T, width func(T) int) int {
	keys := slices.SortedFunc(maps.Keys(all), func(a, b string) int { return width(all[a]) - width(all[b]) })
	keys = keys[:len(keys)/4+1]
	for _, key := range keys {
		delete(all, key)
	}
	return len(keys)
}
