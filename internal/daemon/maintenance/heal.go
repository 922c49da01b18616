package maintenance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"jobledger/internal/storage/streams"
)

// watch notes which replicas are behind, and reports whether one has come back or begun to lead.
func (p *Checker) watch(ctx context.Context, part streams.Part) (back bool) {
	info, err := part.Peek(ctx)
	if err != nil || info.Cluster == nil || info.Cluster.LeaderSince == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	since, seen := p.reigns[part.Name()]
	back, p.reigns[part.Name()] = seen && since != info.Cluster.LeaderSince.UnixNano(), info.Cluster.LeaderSince.UnixNano()
	lags := map[string]lag{}
	for _, r := range streams.Replicas(info) {
		known, was := p.lags[part.Name()][r.Server]
		if r.Current {
			back = back || was
			continue
		}
		if !r.Offline || !p.keepsUpWithAny(r.Server) {
			known.stopped = time.Time{}
		} else if known.stopped.IsZero() {
			known.stopped = time.Now()
		}
		lags[r.Server] = known
	}
	p.lags[part.Name()] = lags
	return back
}

// A lag is of a replica that does not keep up.
type lag struct {
	// stopped is since when it has been silent though its server is not, if so.
	stopped time.Time
}

// stopLimit is how long such a silence lasts before it counts as damage.
const stopLimit = 20 * time.Second

func (p *Checker) keepsUpWithAny(server string) bool {
	for _, lags := range p.lags {
		if _, behind := lags[server]; !behind {
			return true
		}
	}
	return false
}

// heal compares the replicas of a stream, and heals those that are wanting.
func (p *Checker) heal(ctx context.Context, part streams.Part) error {
	c, err := part.Compare(ctx, p.pace)
	if err != nil {
		return err
	}
	found := p.record(part, c)
	if c.Flaws == nil {
		return nil
	}
	for server, what := range found {
		i := slices.IndexFunc(c.Flaws, func(f streams.Flaw) bool { return slices.Contains(f.Wanting, server) })
		part.Suspect(ctx, server, c.Flaws[i].Whole)
		p.logger.Error("a NATS server is damaged; the others make up for it", "server", server, "what", what)
	}
	if err := part.Heal(ctx, c.Flaws); err != nil {
		return fmt.Errorf("heal them: %w", err)
	}
	if c, err = part.Recheck(ctx, c.Flaws, p.pace); err != nil {
		return err
	}
	left := describe(part, c)
	for server, what := range found {
		if left[server] != "" || slices.Contains(c.Absent, server) {
			continue
		}
		p.logger.Warn("a NATS server has been healed: check its disk", "server", server, "what", what)
		if err := p.log.NoteHealing(ctx, server, what); err != nil {
			return err
		}
	}
	p.record(part, c)
	return nil
}

// describe says what is wrong with each server.
func describe(part streams.Part, c streams.Comparison) map[string]string {
	counts, first := map[string]int{}, map[string]uint64{}
	for _, f := range slices.Backward(c.Flaws) {
		for _, server := range f.Wanting {
			counts[server], first[server] = counts[server]+1, f.Sequence
		}
	}
	wounds := map[string]string{}
	for server, n := range counts {
		wounds[server] = fmt.Sprintf("%s of stream %s missing or altered, from %d on", english.Plural(n, "message", ""), part.Name(), first[server])
	}
	return wounds
}

// record keeps what it knew of a server that could not be read.
func (p *Checker) record(part streams.Part, c streams.Comparison) (found map[string]string) {
	found = describe(part, c)
	p.mu.Lock()
	defer p.mu.Unlock()
	wounds := maps.Clone(found)
	for _, server := range c.Absent {
		if known := p.wounds[part.Name()][server]; known != "" {
			wounds[server] = known
		}
	}
	p.wounds[part.Name()] = wounds
	return found
}

// Inspect compares all replicas now, at full speed, and says what is wrong with each. It heals none.
func (p *Checker) Inspect(ctx context.Context) (findings []string, _ error) {
	for _, part := range p.parts {
		c, err := part.Compare(ctx, streams.Unpaced)
		if err != nil {
			return nil, fmt.Errorf("compare the replicas of stream %s: %w", part.Name(), err)
		}
		found := p.record(part, c)
		for _, server := range slices.Sorted(maps.Keys(found)) {
			part.Suspect(ctx, server, "") // which brings the next round forward
			findings = append(findings, fmt.Sprintf("NATS server %s has %s; the others have them, and ledger status says whether it has been healed", server, found[server]))
		}
	}
	return findings, nil
}

// Behind returns the streams in which a server does not keep up.
func (p *Checker) Behind(server string) (names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(p.lags)) {
		if _, behind := p.lags[name][server]; behind {
			names = append(names, name)
		}
	}
	return names
}

// Damage says what a server lacks, and the steps that heal it if the checker cannot. Both are empty if it is whole.
func (p *Checker) Damage(server string) (what, steps string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var wounds []string
	alone := true
	note := func(of, wound string) {
		if of == server {
			wounds = append(wounds, wound)
		}
		alone = alone && of == server
	}
	for _, part := range p.parts {
		for of, wound := range p.wounds[part.Name()] {
			note(of, wound)
		}
		for of, lag := range p.lags[part.Name()] {
			if !lag.stopped.IsZero() && time.Since(lag.stopped) > stopLimit {
				note(of, "its replica of stream "+part.Name()+" has stopped, as one does that meets a damaged file")
			}
		}
	}
	switch {
	case wounds == nil:
		return "", ""
	case alone:
		steps = fmt.Sprintf("If this lasts: while the other servers keep up, stop NATS on %s, empty its store_dir, and start it again", server)
	default:
		steps = "If this lasts: empty no store, since several servers are damaged; run ledger backup, and ledger restore on a new cluster"
	}
	return strings.Join(wounds, "; "), steps
}
