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
func (c *Checker) watch(ctx context.Context, part streams.Part) (back bool) {
	info, err := part.Peek(ctx)
	if err != nil || info.Cluster == nil || info.Cluster.LeaderSince == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	since, seen := c.elected[part.Name()]
	back, c.elected[part.Name()] = seen && since != info.Cluster.LeaderSince.UnixNano(), info.Cluster.LeaderSince.UnixNano()
	lags := map[string]time.Time{}
	for _, r := range streams.Replicas(info) {
		stopped, was := c.lags[part.Name()][r.Server]
		if r.Current {
			back = back || was
			continue
		}
		if !r.Offline || !c.keepsUpWithAny(r.Server) {
			stopped = time.Time{}
		} else if stopped.IsZero() {
			stopped = time.Now()
		}
		lags[r.Server] = stopped
	}
	c.lags[part.Name()] = lags
	return back
}

// stopLimit is how long a replica may be silent while its server is not, before it counts as damage.
const stopLimit = 20 * time.Second

func (c *Checker) keepsUpWithAny(server string) bool {
	for _, lags := range c.lags {
		if _, behind := lags[server]; !behind {
			return true
		}
	}
	return false
}

// check compares the replicas of a stream, and heals those that are faulty.
func (c *Checker) check(ctx context.Context, part streams.Part) (damaged bool, _ error) {
	compared, err := part.Compare(ctx, c.pace)
	if err != nil {
		return false, err
	}
	found := c.record(part, compared)
	if len(found) == 0 {
		return false, nil
	}
	return true, c.heal(ctx, part, compared, found)
}

func (c *Checker) heal(ctx context.Context, part streams.Part, compared streams.Comparison, found map[string]string) error {
	for server, what := range found {
		i := slices.IndexFunc(compared.Flaws, func(f streams.Flaw) bool { return slices.Contains(f.Faulty, server) })
		part.Suspect(ctx, server, compared.Flaws[i].Whole)
		c.logger.Error("a NATS server is damaged; the others make up for it", "server", server, "what", what)
	}
	if err := part.Heal(ctx, compared.Flaws); err != nil {
		return fmt.Errorf("heal them: %w", err)
	}
	// The new copies count too: a replica whose index is damaged can lose each of them.
	compared, err := part.Compare(ctx, c.pace)
	if err != nil {
		return err
	}
	left := describe(part, compared)
	for server, what := range found {
		if left[server] != "" || slices.Contains(compared.Absent, server) {
			continue
		}
		c.logger.Warn("a NATS server has been healed: check its disk", "server", server, "what", what)
		if err := c.log.NoteHealing(ctx, server, what); err != nil {
			return err
		}
	}
	c.record(part, compared)
	return nil
}

// describe says what is wrong with each server.
func describe(part streams.Part, compared streams.Comparison) map[string]string {
	counts, first := map[string]int{}, map[string]uint64{}
	for _, f := range slices.Backward(compared.Flaws) {
		for _, server := range f.Faulty {
			counts[server], first[server] = counts[server]+1, f.Sequence
		}
	}
	damage := map[string]string{}
	for server, n := range counts {
		damage[server] = fmt.Sprintf("%s of stream %s missing or altered, from %d on", english.Plural(n, "message", ""), part.Name(), first[server])
	}
	return damage
}

// record keeps what it knew of a server that could not be read.
func (c *Checker) record(part streams.Part, compared streams.Comparison) (found map[string]string) {
	found = describe(part, compared)
	c.mu.Lock()
	defer c.mu.Unlock()
	damage := maps.Clone(found)
	for _, server := range compared.Absent {
		if known := c.damage[part.Name()][server]; known != "" {
			damage[server] = known
		}
	}
	c.damage[part.Name()] = damage
	return found
}

// Inspect compares all replicas now, at full speed, and says what is wrong with each. It heals none.
func (c *Checker) Inspect(ctx context.Context) (findings []string, _ error) {
	for _, part := range c.parts {
		compared, err := part.Compare(ctx, streams.Unpaced)
		if err != nil {
			return nil, fmt.Errorf("compare the replicas of stream %s: %w", part.Name(), err)
		}
		found := c.record(part, compared)
		for _, server := range slices.Sorted(maps.Keys(found)) {
			part.Suspect(ctx, server, "") // which brings the next round forward
			findings = append(findings, fmt.Sprintf("NATS server %s has %s; the others have them, and ledger status says whether it has been healed", server, found[server]))
		}
	}
	return findings, nil
}

// Behind returns the streams in which a server does not keep up.
func (c *Checker) Behind(server string) (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.lags)) {
		if _, behind := c.lags[name][server]; behind {
			names = append(names, name)
		}
	}
	return names
}

// Damage says what a server lacks, and the steps that heal it if the checker cannot. Both are empty if it is whole.
func (c *Checker) Damage(server string) (what, steps string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var damage []string
	alone := true
	note := func(of, text string) {
		if of == server {
			damage = append(damage, text)
		}
		alone = alone && of == server
	}
	for _, part := range c.parts {
		for of, text := range c.damage[part.Name()] {
			note(of, text)
		}
		for of, stopped := range c.lags[part.Name()] {
			if !stopped.IsZero() && time.Since(stopped) > stopLimit {
				note(of, "its replica of stream "+part.Name()+" has stopped, as one does that meets a damaged file")
			}
		}
	}
	switch {
	case damage == nil:
		return "", ""
	case alone:
		steps = fmt.Sprintf("If this lasts: while the other servers keep up, stop NATS on %s, empty its store_dir, and start it again", server)
	default:
		steps = "If this lasts: empty no store, since several servers are damaged; run ledger backup, and ledger restore on a new cluster"
	}
	return strings.Join(damage, "; "), steps
}
