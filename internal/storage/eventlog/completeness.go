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

func (j *jobList) close() {
	if j.consumer != nil {
		j.consumer.Close()
	}
}

func (j *jobList) open(start, expected uint64) {
	j.close()
	if j.following {
		expected = math.MaxUint64
	}
	j.consumer = j.log.stream.Consume(streams.Selection{Filter: subjects.Job(j.jid), Start: start, HeadersOnly: j.room <= 0}, expected)
}

func (j *jobList) last() uint64 {
	if len(j.listed) == 0 {
		return 0
	}
	return j.listed[len(j.listed)-1].seq
}

// from returns the index of the first listing at or after a sequence.
func (j *jobList) from(seq uint64) int {
	return sort.Search(len(j.listed), func(i int) bool { return j.listed[i].seq >= seq })
}

func (j *jobList) list(seq uint64, subject string, held *format.Entry) {
	j.listed, j.subjects[subject] = append(j.listed, listing{seq, j.subjects[subject], held}), seq
}

func (j *jobList) add(batch []*streams.Msg) {
	whole := j.room > 0
	for _, m := range batch {
		var held *format.Entry
		if whole && sound(m) {
			held, j.room = new(stored(m)), j.room-len(m.Data)-512
		}
		j.list(m.Sequence, m.Subject, held)
	}
	if whole && j.room <= 0 {
		j.open(j.last()+1, math.MaxUint64)
	}
}

// take returns the listings with after < seq <= through, and no longer holds their messages.
func (j *jobList) take(after, through uint64) []listing {
	part := j.listed[j.from(after+1):j.from(max(after, through)+1)]
	taken := slices.Clone(part)
	for i, l := range part {
		if l.held != nil && j.room > 0 {
			j.room += len(l.held.Data) + 512
		}
		part[i].held = nil
	}
	return taken
}

// await waits a moment for more. Counting costs the leader more as the job grows, so it rests first.
func (j *jobList) await(ctx context.Context) error {
	pause.For(ctx, time.Duration(len(j.listed))*10*time.Microsecond)
	batch, err := j.consumer.Await(ctx)
	j.add(batch)
	return err
}

// complete returns a sequence, at or after reaching, through which all of the job's
// messages after another are listed.
func (j *jobList) complete(ctx context.Context, after, reaching uint64) (uint64, error) {
	for tries := 0; ; tries++ {
		count, err := j.log.count(ctx, subjects.Job(j.jid), reaching)
		if err != nil {
			return 0, err
		}
		state := count.Info.State
		if state.FirstSeq > after+1 {
			if err := j.log.checkLive(ctx, after+1); err != nil {
				return 0, err
			}
		}
		if whole, err := j.log.countsAll(ctx, count); err != nil {
			return 0, err
		} else if !whole {
			return state.LastSeq, j.search(ctx, after, count)
		}
		if j.consumer == nil {
			if after >= max(state.FirstSeq, 1) {
				j.room = 0 // the earlier ones are only counted
			}
			j.open(state.FirstSeq, count.Messages)
		}
		met, err := j.gather(ctx, count)
		if err != nil {
			return 0, err
		}
		// The count is made just after its state, and an append or a purge may come between.
		now, err := j.log.peek(ctx)
		switch raced := j.last() > state.LastSeq && tries < 4; {
		case err != nil:
			return 0, err
		case now.State.FirstSeq > state.FirstSeq:
		case met:
			return state.LastSeq, nil
		case !raced:
			return state.LastSeq, j.search(ctx, after, count)
		}
	}
}

// gather reads until the list meets a count, and reports whether it does.
func (j *jobList) gather(ctx context.Context, count streams.Count) (bool, error) {
	first, last := count.Info.State.FirstSeq, count.Info.State.LastSeq
	j.listed = j.listed[j.from(first):]
	for j.last() <= last && (uint64(len(j.listed)) < count.Messages || j.consumer.Pending() || !j.meets(count)) {
		batch, err := j.consumer.Next(ctx)
		if err != nil {
			return false, err
		} else if len(batch) == 0 {
			break
		}
		j.add(batch)
	}
	return j.meets(count), nil
}

func (j *jobList) meets(count streams.Count) bool {
	first := max(count.Info.State.FirstSeq, 1)
	counted, distinct := j.listed[j.from(first):j.from(count.Info.State.LastSeq+1)], uint64(0)
	for _, l := range counted {
		if l.before < first {
			distinct++
		}
	}
	return uint64(len(counted)) >= count.Messages && distinct >= count.Subjects
}

// search lists the job anew from the headers of all messages, among which a gap does show.
// Those that are lost are listed too if the job has fewer than were counted.
func (j *jobList) search(ctx context.Context, after uint64, count streams.Count) error {
	first, last := max(count.Info.State.FirstSeq, 1), count.Info.State.LastSeq
	start := min(after, j.log.store.Known().Through()) + 1
	s := j.log.scan(">", start, math.MaxUint64, true)
	defer s.Close()
	consumed, server := j.listed, ""
	if j.consumer != nil {
		server = j.consumer.Server()
	}
	j.listed, j.subjects = nil, map[string]uint64{}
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
			} else if m.Seq <= last && format.JIDOf([]byte(m.Subject)) == j.jid {
				j.list(m.Seq, m.Subject, nil)
			}
		}
	}
	if len(consumed) > 0 && start <= first && j.from(consumed[len(consumed)-1].seq+1) > len(consumed) {
		j.log.stream.Suspect(ctx, server, "")
	}
	if start <= first && !j.meets(count) {
		j.listed = append(j.listed, lost...)
		sort.Slice(j.listed, func(a, b int) bool { return j.listed[a].seq < j.listed[b].seq })
	}
	j.open(last+1, 0)
	return nil
}

// countsAll reports whether a count has every message that any replica has.
func (l *Log) countsAll(ctx context.Context, count streams.Count) (bool, error) {
	if count.Partial && l.stream.Replicated() {
		if repeats, err := l.jobsMayRepeat(ctx, count.Info); repeats || err != nil {
			return false, err
		}
	}
	return l.indexWhole(ctx, count.Info)
}

// jobsMayRepeat reports whether a subject of any job may have had a second message in a
// state. Only a direct publisher causes that, so as a rule all repeats are of other subjects.
func (l *Log) jobsMayRepeat(ctx context.Context, then *jetstream.StreamInfo) (bool, error) {
	var others uint64
	for _, filter := range []string{"topology.>", "ledger.>"} {
		c, err := l.count(ctx, filter, then.State.LastSeq)
		if err != nil {
			return false, err
		}
		others += c.Messages - c.Subjects
	}
	// The total is taken last: without a purge, repeats only grow.
	now, err := l.peek(ctx)
	if err != nil {
		return false, err
	}
	return now.State.FirstSeq != then.State.FirstSeq || now.State.Msgs-now.State.NumSubjects > others, nil
}

// indexWhole reports whether a leader's index has all that any replica has beyond the archive.
func (l *Log) indexWhole(ctx context.Context, info *jetstream.StreamInfo) (bool, error) {
	if !l.stream.Replicated() {
		return true, nil
	}
	m, err := l.manifestCovering(ctx, info.State.FirstSeq)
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
		if seq <= m.Through() || l.damage.lost(seq) {
			continue
		}
		// This also has the leader step down, if another replica has the message.
		if found, err := l.messageAt(ctx, seq); found.Lost == "" {
			return false, err
		}
	}
	return true, nil
}
