package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"jobledger/internal/auth"
	"jobledger/internal/pause"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
	"jobledger/ledger"
)

// A peer is what one server says of itself.
type peer struct {
	Name      string `json:"name"`
	PublicKey string `json:"public_key"`
	// Redaction, Retention and Notify are each a [digestOf] of that section, without its secrets.
	Redaction string `json:"redaction"`
	Retention string `json:"retention"`
	Notify    string `json:"notify"`
	// Restore is the id of the last restore whose rules it has seen.
	Restore string `json:"restore,omitempty"`
}

// digestOf stands for a value that is only compared.
func digestOf(v any) string {
	text, _ := json.Marshal(v) // settings always encode
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

type heartbeat struct {
	peer
	ID      string `json:"id"`
	Leaving bool   `json:"leaving,omitempty"`
	heard   time.Time
}

// Each server sends a heartbeat at each interval, and is forgotten after a silence.
const beatEvery, peerSilence = time.Second, 5 * time.Second

// A peerGroup is the servers of a ledger, as one of them hears them. They tell each other the
// settings that they should share. Nothing is stored, so a server that is gone leaves no trace.
type peerGroup struct {
	cluster     *streams.Cluster
	subject, id string
	self        func() peer

	mu     sync.Mutex
	others map[string]heartbeat
}

// joinPeers starts to listen to the servers of the ledger with an id. The id stays secret.
func joinPeers(cluster *streams.Cluster, ledgerID string, self func() peer) (*peerGroup, error) {
	g := &peerGroup{cluster: cluster, subject: "ledger-servers." + digestOf(ledgerID), id: rand.Text(), self: self, others: map[string]heartbeat{}}
	if err := cluster.Listen(g.subject, g.hear); err != nil {
		return nil, err
	}
	g.beat(false)
	return g, nil
}

// Run sends heartbeats until ctx ends.
func (g *peerGroup) Run(ctx context.Context) {
	for pause.For(ctx, beatEvery) {
		g.beat(false)
	}
	g.mu.Lock()
	g.others = nil
	g.mu.Unlock()
	g.beat(true)
}

func (g *peerGroup) beat(leaving bool) {
	text, _ := json.Marshal(heartbeat{peer: g.self(), ID: g.id, Leaving: leaving}) // always encodes
	g.cluster.Broadcast(g.subject, text)                                           // the next makes up for one that is lost
}

func (g *peerGroup) hear(text []byte) {
	other := heartbeat{heard: time.Now()}
	if json.Unmarshal(text, &other) != nil || other.ID == g.id {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if other.Leaving || g.others == nil {
		delete(g.others, other.ID)
		return
	}
	if _, known := g.others[other.ID]; !known {
		g.beat(false) // so that a server which starts need not wait to hear of us
	}
	g.others[other.ID] = other
}

// Others returns the other servers that are running, by name.
func (g *peerGroup) Others() (others []peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.others, func(_ string, other heartbeat) bool { return time.Since(other.heard) > peerSilence })
	for _, other := range g.others {
		others = append(others, other.peer)
	}
	slices.SortFunc(others, func(a, b peer) int { return cmp.Compare(a.Name, b.Name) })
	return others
}

// Differences describes each setting in which another server differs from this one.
func (g *peerGroup) Differences() (all []string) {
	self := g.self()
	for _, other := range g.Others() {
		if other.PublicKey != self.PublicKey {
			all = append(all, fmt.Sprintf("%s signs checkpoints with another key, %s: copy one checkpoint.key to all servers, and restart them",
				other.Name, format.OriginOf(other.PublicKey)))
		}
		if other.Redaction != self.Redaction {
			all = append(all, other.Name+" has other redaction rules: restart all servers with the same redact section in --config")
		}
		if other.Retention != self.Retention {
			all = append(all, other.Name+" has other retention rules: restart all servers with the same retention section in --config")
		}
		if other.Notify != self.Notify {
			all = append(all, other.Name+" has other receivers: restart all servers with the same notify section in --config")
		}
	}
	return all
}

// holder is that of [notify.Parts].
func (cfg Config) holder() string {
	if cfg.Cluster.URLs == "" {
		return ""
	}
	host, _ := os.Hostname() // it only tells servers apart
	return digestOf([]string{host, cfg.Dir, auth.IDOf(cfg.adminToken)})
}

// join introduces a node to the other servers on its cluster.
func (n *node) join(cfg Config, publicKey string) (err error) {
	host, _ := os.Hostname() // it only tells servers apart
	n.peers, err = joinPeers(n.nats.cluster, n.storage.ID(), func() peer {
		return peer{
			Name: host + ":" + cfg.Dir, PublicKey: publicKey, Restore: n.rules.Restore(),
			Redaction: digestOf(n.rules.InForce().Normal()), Retention: digestOf(cfg.Retention), Notify: digestOf(cfg.Receivers),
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
