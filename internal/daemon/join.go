package daemon

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"jobledger/internal/pause"
	"jobledger/ledger"
)

// join introduces a node to the other servers on its cluster.
func (n *node) join(cfg Config, publicKey string) (err error) {
	host, _ := os.Hostname() // it only tells servers apart
	n.peers, err = joinPeers(n.nats.cluster, n.storage.ID(), func() peer {
		return peer{
			Name: host + ":" + cfg.Dir, PublicKey: publicKey, Restore: n.rules.Restore(),
			Redaction: digestOf(n.rules.InForce().Normal()), Retention: digestOf(cfg.Retention),
		}
	})
	if err == nil {
		n.serving.Go(func() { n.peers.Run(n.life) })
		n.serving.Go(n.followRestores)
	}
	return err
}

// disagreeing returns the other servers whose last restore is not this node's.
func (n *node) disagreeing() []peer {
	return slices.DeleteFunc(n.peers.Others(), func(other peer) bool { return other.Restore == n.rules.Restore() })
}

// followRestores looks for restored rules when another server tells of some. It also
// does after a reconnection, and now and then: that server may have gone unheard.
func (n *node) followRestores() {
	looked, reconnects := time.Now(), n.nats.cluster.Reconnects()
	for pause.For(n.life, time.Second/2) {
		count := n.nats.cluster.Reconnects()
		if len(n.disagreeing()) == 0 && count == reconnects && time.Since(looked) < time.Minute {
			continue
		}
		if err := n.rules.Refresh(n.life); err == nil {
			looked, reconnects = time.Now(), count
		} else if n.life.Err() == nil {
			n.logger.Warn("cannot take up restored redaction rules", "error", err)
			pause.For(n.life, 5*time.Second)
		}
	}
}

// addRedaction puts a backup's rules in force on all servers that are running.
func (n *node) addRedaction(ctx context.Context, rules ledger.Redaction) error {
	if err := n.rules.Add(ctx, rules); err != nil || n.peers == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for late := n.disagreeing(); len(late) > 0; late = n.disagreeing() {
		if !pause.For(ctx, 20*time.Millisecond) {
			return fmt.Errorf("%w: the server %s has not taken up the backup's redaction rules: see its log, or stop it, and restore again", ledger.ErrUnavailable, late[0].Name)
		}
	}
	return nil
}
