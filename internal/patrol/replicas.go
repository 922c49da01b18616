package patrol

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"jobledger/internal/inside"
	"jobledger/internal/streams"
)

// watch notes which replicas are behind, and reports whether one has come back.
func (p *Patrol) watch(ctx context.Context, part streams.Part) (back bool) {
	info, err := part.Peek(ctx)
	if err != nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var behind []string
	for _, r := range streams.Replicas(info) {
		if !r.Current {
			behind = append(behind, r.Server)
		} else if slices.Contains(p.behind[part.Name()], r.Server) {
			back = true
		}
	}
	p.behind[part.Name()] = behind
	return back
}

// tend compares the replicas of a stream, and heals those that are wanting.
func (p *Patrol) tend(ctx context.Context, part streams.Part) error {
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
		p.logger.Error("a NATS server is damaged, and is being healed from the others", "server", server, "what", what)
	}
	if err := part.Heal(ctx, c.Flaws); err != nil {
		return fmt.Errorf("heal them: %w", err)
	}
	if c, err = part.Recheck(ctx, c.Flaws, p.pace); err != nil {
		return err
	}
	left := describe(part, c)
	for server, what := range found {
		if left[server] != "" {
			continue
		}
		p.logger.Warn("a NATS server has been healed: check its disk", "server", server, "what", what)
		if err := p.log.Inside(inside.Key{}).NoteHealing(ctx, server, what); err != nil {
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
func (p *Patrol) record(part streams.Part, c streams.Comparison) (found map[string]string) {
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
func (p *Patrol) Inspect(ctx context.Context) (findings []string, _ error) {
	for _, part := range p.parts {
		c, err := part.Compare(ctx, Unpaced)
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
func (p *Patrol) Behind(server string) (names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(p.behind)) {
		if slices.Contains(p.behind[name], server) {
			names = append(names, name)
		}
	}
	return names
}

// Damage says what a server lacks, and the steps that heal it if the patrol cannot. Both are empty if it is whole.
func (p *Patrol) Damage(server string) (what, steps string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var wounds []string
	alone := true
	for _, name := range slices.Sorted(maps.Keys(p.wounds)) {
		for other, wound := range p.wounds[name] {
			if other == server {
				wounds = append(wounds, wound)
			}
			alone = alone && other == server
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
