package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"jobledger/internal/storage/datadir"
)

const syncAdvice = "set sync_interval: always in the jetstream block of every NATS server and give all their monitoring URLs to --nats-monitor, " +
	"or accept that a power failure can lose acknowledged writes by giving NATS's interval to --sync, as in --sync 2m"

// CheckSync fails unless every server is known to sync each write, or the options
// are relaxed. It asks the monitoring ports, since NATS tells no ordinary client.
// Replicas is how many servers the streams need.
//
// The file record names the servers that have passed. One that is down counts by
// that, or no ledger server could be restarted while a NATS server is.
func (c *Cluster) CheckSync(ctx context.Context, o ClusterOptions, replicas int, record string, logger *slog.Logger) error {
	monitors, err := parseMonitors(o.Monitors)
	if err != nil {
		return err
	}
	var passed map[string]string
	if text, err := os.ReadFile(record); err == nil && json.Unmarshal(text, &passed) != nil {
		passed = nil // it only spares a wait
	}
	s := c.askMonitors(ctx, o.Domain, monitors, passed)
	if !o.Relaxed && s.shortfall(replicas) != nil && s.silent != nil {
		s = c.askMonitors(ctx, o.Domain, monitors, passed) // one may have started between the answers
	}
	if !maps.Equal(s.passed, passed) {
		text, _ := json.Marshal(s.passed) // strings always encode
		if err := datadir.Replace(record, text); err != nil {
			logger.Warn("cannot note which NATS servers sync", "error", err)
		}
	}

	err = s.shortfall(replicas)
	switch {
	case s.old != nil:
		return s.old
	case err == nil && s.silent != nil:
		logger.Warn("NATS servers that cannot be asked count as they were at their last check", "monitors", strings.Join(s.silent, "; "))
	case err == nil:
	case o.Relaxed:
		logger.Warn("a power failure can lose acknowledged writes", "reason", err)
	case s.awaitsAServer(replicas, len(monitors)) || !c.js.Conn().IsConnected():
		return fmt.Errorf("%w: %w: start that server, or %s", ErrStarting, err, syncAdvice)
	default:
		return misconfigured("%v: %s", err, syncAdvice)
	}
	return nil
}

// A syncReport is what the monitors say together.
type syncReport struct {
	// passed has the name of each server that syncs, by the host of its monitor.
	passed map[string]string
	// unsynced are the servers that do not sync, and silent the monitors that cannot tell.
	unsynced, silent []string
	old              error
	// size is how many servers JetStream has, and up how many of them are connected.
	size, up int
	// ours is true if the monitors are known to be those of the connection's JetStream.
	ours bool
}

func (c *Cluster) askMonitors(ctx context.Context, domain string, monitors []*monitor, before map[string]string) syncReport {
	conn := c.js.Conn()
	id, name, cluster := conn.ConnectedServerId(), conn.ConnectedServerName(), conn.ConnectedClusterName()
	askAll(ctx, monitors)
	s := syncReport{passed: map[string]string{}}
	for _, m := range monitors {
		host, config := m.url.Host, m.JetStream.Config
		s.ours = s.ours || m.ID == id
		switch {
		case m.err != nil || config == nil:
			why := "it runs without JetStream"
			if m.err != nil {
				why = m.err.Error()
			}
			s.silent = append(s.silent, host+": "+why)
			if known, ok := before[host]; ok {
				s.passed[host], s.ours = known, s.ours || known == name
			}
			continue
		case domain != "" && config.Domain != domain, domain == "" && m.Gateway.Name == "" && m.Cluster.Name != cluster:
			s.silent = append(s.silent, host+": it belongs to another cluster")
			continue
		case config.SyncAlways:
			s.passed[host] = m.Name
		default:
			s.unsynced = append(s.unsynced, host)
		}
		// The server that leads to a domain need not be part of it.
		s.ours = s.ours || domain != ""
		s.size, s.up = max(s.size, 1), max(s.up, m.Remotes+1)
		if meta := m.JetStream.Meta; meta != nil {
			s.size = max(s.size, meta.Size)
		}
		if s.old == nil {
			s.old = checkVersion(m.Name, m.Version)
		}
	}
	return s
}

// servers returns how many must pass. A cluster that is forming has not met them all yet.
func (s syncReport) servers(replicas int) int {
	if s.size > 1 {
		return max(s.size, replicas)
	}
	return 1
}

// shortfall says why not every server is known to sync, or is nil.
func (s syncReport) shortfall(replicas int) error {
	var why string
	switch checked := len(slices.Compact(slices.Sorted(maps.Values(s.passed)))); {
	case s.unsynced != nil:
		return fmt.Errorf("NATS does not sync each write at %s", strings.Join(s.unsynced, ", "))
	case s.size == 0:
		why = "cannot tell whether NATS syncs each write"
	case checked < s.servers(replicas):
		why = fmt.Sprintf("only %d of %d NATS servers are known to sync each write", checked, s.servers(replicas))
	case !s.ours:
		why = "none of the monitors is that of the NATS server that the ledger is connected to"
	default:
		return nil
	}
	if s.silent != nil {
		why += " (" + strings.Join(s.silent, "; ") + ")"
	}
	return errors.New(why)
}

// awaitsAServer reports whether a server that is down explains the shortfall.
func (s syncReport) awaitsAServer(replicas, monitors int) bool {
	return s.unsynced == nil && s.silent != nil && s.size > 1 && s.up < s.servers(replicas) && monitors >= s.servers(replicas)
}
