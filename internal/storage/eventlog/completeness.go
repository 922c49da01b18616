package eventlog

import (
	"context"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pause"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
	"jobledger/subjects"
)

// A jobList lists the messages that the stream has of one job.
//
// A job's sequences have gaps by nature, so one that a replica has lost does not show.
// The list therefore counts only once it is as long as the leader's index says.
type jobList struct {
	log       *Log
	jid       string
	following bool

	consumer *streams.Consumer
	listed   []listing
	subjects map[string]uint64 // the last sequence of each
	// room is how many more bytes it may hold. Without any, it reads only headers.
	room int
}

type listing struct {
	// before is the sequence before seq on the same subject, or 0.
	seq, before uint64
	held        *format.Entry
}

const maxHeld = 8 << 20

func (l *Log) listJob(jid string, following bool) *jobList {
	return &jobList{log: l, jid: jid, following: following, subjects: map[string]uint64{}, room: maxHeld}
}

func (r *jobList) close() {
	if r.consumer != nil {
		r.consumer.Close()
	}
}

func (r *jobList) open(start, expected uint64) {
	r.close()
	if r.following {
		expected = math.MaxUint64
	}
	r.consumer = r.log.stream.Consume(streams.Selection{Filter: subjects.Job(r.jid), Start: start, HeadersOnly: r.room <= 0}, expected)
}

func (r *jobList) last() uint64 {
	if len(r.listed) == 0 {
		return 0
	}
	return r.listed[len(r.listed)-1].seq
}

// from returns the index of the first listing at or after a sequence.
func (r *jobList) from(seq uint64) int {
	return sort.Search(len(r.listed), func(i int) bool { return r.listed[i].seq >= seq })
}

func (r *jobList) list(seq uint64, subject string, held *format.Entry) {
	r.listed, r.subjects[subject] = append(r.listed, listing{seq, r.subjects[subject], held}), seq
}

func (r *jobList) add(batch []*streams.Msg) {
	whole := r.room > 0
	for _, m := range batch {
		var held *format.Entry
		if whole && sound(m) {
			held, r.room = new(stored(m)), r.room-len(m.Data)-512
		}
		r.list(m.Sequence, m.Subject, held)
	}
	if whole && r.room <= 0 {
		r.open(r.last()+1, math.MaxUint64)
	}
}

// take returns the listings with after < seq <= through, and no longer holds their messages.
func (r *jobList) take(after, through uint64) []listing {
	part := r.listed[r.from(after+1):r.from(max(after, through)+1)]
	taken := slices.Clone(part)
	for i, l := range part {
		if l.held != nil && r.room > 0 {
			r.room += len(l.held.Data) + 512
		}
		part[i].held = nil
	}
	return taken
}

// await waits a moment for more. Counting costs the leader more as the job grows, so it rests first.
func (r *jobList) await(ctx context.Context) error {
	pause.For(ctx, time.Duration(len(r.listed))*10*time.Microsecond)
	batch, err := r.consumer.Await(ctx)
	r.add(batch)
	return err
}

// complete returns a sequence, at or after reaching, through which all of the job's
// messages after another are listed.
func (r *jobList) complete(ctx context.Context, after, reaching uint64) (uint64, error) {
	for tries := 0; ; tries++ {
		count, err := r.log.count(ctx, subjects.Job(r.jid), reaching)
		if err != nil {
			return 0, err
		}
		state := count.Info.State
		if state.FirstSeq > after+1 {
			if err := r.log.checkLive(ctx, after+1); err != nil {
				return 0, err
			}
		}
		if whole, err := r.log.indexWhole(ctx, count.Info); err != nil {
			return 0, err
		} else if !whole {
			return state.LastSeq, r.search(ctx, after, count)
		}
		if r.consumer == nil {
			if after >= max(state.FirstSeq, 1) {
				r.room = 0 // the earlier ones are only counted
			}
			r.open(state.FirstSeq, count.Messages)
		}
		met, err := r.gather(ctx, count)
		if err != nil {
			return 0, err
		}
		// The count is made just after its state, and an append or a purge may come between.
		now, err := r.log.peek(ctx)
		switch raced := r.last() > state.LastSeq && tries < 4; {
		case err != nil:
			return 0, err
		case now.State.FirstSeq > state.FirstSeq:
		case met:
			return state.LastSeq, nil
		case !raced:
			return state.LastSeq, r.search(ctx, after, count)
		}
	}
}

// gather reads until the list meets a count, and reports whether it does.
func (r *jobList) gather(ctx context.Context, count streams.Count) (bool, error) {
	first, last := count.Info.State.FirstSeq, count.Info.State.LastSeq
	r.listed = r.listed[r.from(first):]
	for r.last() <= last && (uint64(len(r.listed)) < count.Messages || r.consumer.Pending() || !r.meets(count)) {
		batch, err := r.consumer.Next(ctx)
		if err != nil {
			return false, err
		} else if len(batch) == 0 {
			break
		}
		r.add(batch)
	}
	return r.meets(count), nil
}

func (r *jobList) meets(count streams.Count) bool {
	first := max(count.Info.State.FirstSeq, 1)
	counted, distinct := r.listed[r.from(first):r.from(count.Info.State.LastSeq+1)], uint64(0)
	for _, l := range counted {
		if l.before < first {
			distinct++
		}
	}
	return uint64(len(counted)) >= count.Messages && distinct >= count.Subjects
}

// search lists the job anew from the headers of all messages, among which a gap does show.
// Those that are lost are listed too if the job has fewer than were counted.
func (r *jobList) search(ctx context.Context, after uint64, count streams.Count) error {
	first, last := max(count.Info.State.FirstSeq, 1), count.Info.State.LastSeq
	start := min(after, r.log.store.Known().Through()) + 1
	s := r.log.scan(">", start, math.MaxUint64, true)
	defer s.Close()
	fed, server := r.listed, ""
	if r.consumer != nil {
		server = r.consumer.Server()
	}
	r.listed, r.subjects = nil, map[string]uint64{}
	var lost []listing
	for seq := start; seq <= last; {
		batch, err := s.batch(ctx, func(i int) uint64 { return seq + uint64(i) })
		if err != nil {
			return err
		}
		seq += uint64(len(batch))
		for _, m := range batch {
			if m.Lost != "" && m.Seq >= first {
				lost = append(lost, listing{seq: m.Seq, held: &format.Entry{Seq: m.Seq, Lost: "an event that may be this job's is lost"}})
			} else if m.Seq <= last && format.JIDOf([]byte(m.Subject)) == r.jid {
				r.list(m.Seq, m.Subject, nil)
			}
		}
	}
	if len(fed) > 0 && start <= first && r.from(fed[len(fed)-1].seq+1) > len(fed) {
		r.log.stream.Suspect(ctx, server, "")
	}
	if start <= first && !r.meets(count) {
		r.listed = append(r.listed, lost...)
		sort.Slice(r.listed, func(i, j int) bool { return r.listed[i].seq < r.listed[j].seq })
	}
	r.open(last+1, 0)
	return nil
}

// indexWhole reports whether a leader's index has all that any replica has beyond the archive.
func (l *Log) indexWhole(ctx context.Context, info *jetstream.StreamInfo) (bool, error) {
	if !l.stream.Replicated() {
		return true, nil
	}
	m, err := l.covering(ctx, info.State.FirstSeq)
	if err != nil {
		return false, err
	}
	var holes []uint64
	if info.State.NumDeleted > 0 {
		if holes, err = l.stream.Holes(ctx); err != nil {
			return false, err
		}
	}
	if info.State.FirstSeq > m.Through()+1 {
		holes = append(holes, m.Through()+1, info.State.FirstSeq-1)
	}
	for _, seq := range holes {
		if seq <= m.Through() || l.findings.lost(seq) {
			continue
		}
		// This also has the leader step down, if another replica has the message.
		if found, err := l.messageAt(ctx, seq); found.Lost == "" {
			return false, err
		}
	}
	return true, nil
}
