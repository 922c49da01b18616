package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// A Poll reads a selection from each replica side by side, so that what one has lost shows.
type Poll struct {
	// Info is the stream's state when the poll began.
	Info *jetstream.StreamInfo
	// Servers are those that take part, and Absent those that are down, behind or out of reach.
	Servers, Absent []string

	stream    *Stream
	consumers []*replicaConsumer
	waiting   [][]*Msg
}

// A Row is what the servers of a poll have at one sequence, in their order. One that lacks it has nil.
type Row []*Msg

// Poll starts a poll, which must be closed. It has every write that was acknowledged
// before the call, unless all who take part have lost that.
func (s *Stream) Poll(ctx context.Context, sel Selection) (*Poll, error) {
	info, err := s.State(ctx)
	if err != nil {
		return nil, err
	}
	p := &Poll{Info: info, stream: s}
	replicas := Replicas(info)
	placed, err := s.consumeEach(ctx, sel, replicas)
	for _, r := range replicas {
		switch c := placed[r.Server]; {
		case c != nil:
			p.Servers, p.consumers, p.waiting = append(p.Servers, r.Server), append(p.consumers, c), append(p.waiting, nil)
		case r.Leads && err == nil:
			err = fmt.Errorf("stream %s: %w", s.Name(), ErrNoMajority)
		default:
			p.Absent = append(p.Absent, r.Server)
		}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Next returns the next sequence that any replica has, or nil at the end.
func (p *Poll) Next(ctx context.Context) (Row, error) {
	var least *Msg
	for i, c := range p.consumers {
		if len(p.waiting[i]) == 0 {
			var err error
			if p.waiting[i], err = c.more(ctx); err != nil {
				return nil, fmt.Errorf("read stream %s on %q: %w", p.stream.Name(), c.server, err)
			}
		}
		if w := p.waiting[i]; len(w) > 0 && (least == nil || w[0].Sequence < least.Sequence) {
			least = w[0]
		}
	}
	if least == nil {
		return nil, nil
	}
	row := make(Row, len(p.waiting))
	for i, w := range p.waiting {
		if len(w) > 0 && w[0].Sequence == least.Sequence {
			row[i], p.waiting[i] = w[0], w[1:]
		}
	}
	return row, nil
}

// pollAll returns a poll that is closed, and all of its rows.
func (s *Stream) pollAll(ctx context.Context, sel Selection) (_ *Poll, rows []Row, _ error) {
	p, err := s.Poll(ctx, sel)
	if err != nil {
		return nil, nil, err
	}
	defer p.Close()
	for {
		row, err := p.Next(ctx)
		if row == nil {
			return p, rows, err
		}
		rows = append(rows, row)
	}
}

// Latest returns the last message of each subject in order, and blames those who should have it.
func (p *Poll) Latest(ctx context.Context, rows []Row, sound func(*Msg) bool) (latest []*Msg) {
	seen := map[string]bool{}
	for _, row := range slices.Backward(rows) {
		m := row.Best(sound)
		if seen[m.Subject] {
			continue
		}
		seen[m.Subject], latest = true, append(latest, m)
		if m.Sequence <= p.Info.State.LastSeq && 2*len(p.Faulty(row, m)) <= len(row) {
			p.Blame(ctx, row, m)
		}
	}
	slices.Reverse(latest)
	return latest
}

// Close ends the poll.
func (p *Poll) Close() {
	for _, c := range p.consumers {
		c.close()
	}
}

// ErrUnsure reports something that is on none of the replicas which answer, and may be on another.
var ErrUnsure = errors.New("only a NATS server that is down or behind may still have it")

// checkAllPresent fails with [ErrUnsure] unless every replica takes part. Until then nothing counts as lost.
func (p *Poll) checkAllPresent() error {
	if len(p.Absent) > 0 {
		return fmt.Errorf("%w: start %s, and do not empty its store", ErrUnsure, strings.Join(p.Absent, " and "))
	}
	return nil
}

// Blame suspects the replicas that lack or contradict a row's true message, and reports whether there are none.
func (p *Poll) Blame(ctx context.Context, row Row, m *Msg) (agreed bool) {
	whole, faulty := p.Servers[slices.Index(row, m)], p.Faulty(row, m)
	for _, server := range faulty {
		p.stream.Suspect(ctx, server, whole)
	}
	return faulty == nil
}

// Faulty returns the servers that lack or contradict a row's true message.
func (p *Poll) Faulty(row Row, m *Msg) (servers []string) {
	for i, other := range row {
		if !same(m, other) {
			servers = append(servers, p.Servers[i])
		}
	}
	return servers
}

// mayLag reports whether a slow follower would explain the latest row: the leader lacks the
// message, and may have removed it first, or another server lacks it and all after it.
func (p *Poll) mayLag(row Row) bool {
	for i, m := range row {
		if m == nil && (len(p.waiting[i]) == 0 || p.Servers[i] == p.Info.Cluster.Leader) {
			return true
		}
	}
	return false
}

// Best returns the copy that most replicas have. Of two that differ it takes the
// one that passes a test: NATS's checksum does not cover where a body starts.
func (r Row) Best(sound func(*Msg) bool) (best *Msg) {
	most := 0
	for _, m := range r {
		if m == nil {
			continue
		}
		votes := 0
		for _, other := range r {
			if same(m, other) {
				votes++
			}
		}
		if sound(m) {
			votes += len(r)
		}
		if votes > most {
			best, most = m, votes
		}
	}
	return best
}

// same reports whether two messages are there and equal.
func same(a, b *Msg) bool {
	return a != nil && b != nil && a.Sequence == b.Sequence && a.Subject == b.Subject && a.Time.Equal(b.Time) &&
		bytes.Equal(a.Data, b.Data) && maps.EqualFunc(a.Header, b.Header, slices.Equal)
}
