package daemon

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"go.yaml.in/yaml/v3"

	"jobledger/internal/storage/datadir"
	"jobledger/internal/storage/eventlog"
	"jobledger/ledger"
)

// The rulesBucket exists once rules have been restored onto NATS servers that others may share.
const rulesBucket, rulesKey = "LEDGER_RULES", "restored"

// restoredRules are the rules that one restore has brought.
type restoredRules struct {
	ID    string           `json:"id"`
	Rules ledger.Redaction `json:"redaction"`
}

// A redactionPolicy is the rules that one server's log applies: those of its configuration,
// and those that a restore has brought until a configuration replaces them.
type redactionPolicy struct {
	storage *eventlog.Log
	// shared is true on NATS servers that other ledger servers may use.
	shared     bool
	log        *ledger.Log
	configured ledger.Redaction
	path       string

	changing sync.Mutex
	// restored is as in the file. It has an id and no rules where a configuration has replaced them.
	restored atomic.Pointer[restoredRules]
}

// openRedaction adds the restored rules to those that log was opened with, before anything is
// appended. With cfg.replaceRestored, it drops them for this directory, now and at later starts.
func openRedaction(ctx context.Context, storage *eventlog.Log, log *ledger.Log, cfg Config) (*redactionPolicy, error) {
	p := &redactionPolicy{storage: storage, shared: cfg.Cluster.URLs != "", log: log, configured: log.Redaction(), path: filepath.Join(cfg.Dir, datadir.Restored)}
	var recorded restoredRules
	text, err := os.ReadFile(p.path)
	if err == nil {
		err = json.Unmarshal(text, &recorded)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = p.apply(recorded)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s cannot be read (%s): give its rules with --config, and delete it", ledger.ErrInvalid, p.path, err.Error())
	}
	if err := p.Refresh(ctx); err != nil {
		return nil, err
	}
	if restored := p.restored.Load(); cfg.replaceRestored && restored.Rules.Len() > 0 {
		err = p.take(restoredRules{ID: restored.ID})
	}
	return p, err
}

// InForce returns the rules that the log applies.
func (p *redactionPolicy) InForce() ledger.Redaction {
	return p.configured.With(p.restored.Load().Rules)
}

// Restore returns the id of the last restore that this server knows to have brought rules, or "".
func (p *redactionPolicy) Restore() string { return p.restored.Load().ID }

// Add puts a backup's rules in force, here at once and on other servers when they [redactionPolicy.Refresh].
func (p *redactionPolicy) Add(ctx context.Context, rules ledger.Redaction) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	r := restoredRules{rand.Text(), rules}
	if p.shared {
		kv, err := p.storage.Bucket(ctx, rulesBucket)
		if err == nil {
			text, _ := json.Marshal(r) // always encodes
			_, err = kv.Put(ctx, rulesKey, text)
		}
		if err != nil {
			return fmt.Errorf("store the backup's redaction rules: %w", err)
		}
	}
	return p.take(r)
}

// Refresh takes up the rules that another server has restored.
func (p *redactionPolicy) Refresh(ctx context.Context) error {
	if !p.shared {
		return nil
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	r, err := p.fetch(ctx)
	if err != nil {
		return fmt.Errorf("look for restored redaction rules: %w", err)
	} else if r.ID == "" || r.ID == p.Restore() {
		return nil
	}
	return p.take(r)
}

// fetch returns rules without an id if none have been restored.
func (p *redactionPolicy) fetch(ctx context.Context) (r restoredRules, _ error) {
	if exists, err := p.storage.HasBucket(ctx, rulesBucket); !exists {
		return r, err
	}
	kv, err := p.storage.Bucket(ctx, rulesBucket)
	if err != nil {
		return r, err
	}
	text, revision, err := kv.Read(ctx, rulesKey)
	if revision == 0 {
		return r, err
	}
	err = json.Unmarshal(text, &r)
	return r, err
}

// take records the rules in the directory, for commands that open it without a server.
func (p *redactionPolicy) take(r restoredRules) error {
	text, _ := json.MarshalIndent(r, "", "\t") // always encodes
	if err := datadir.Replace(p.path, text); err != nil {
		return datadir.Unusable(filepath.Dir(p.path), err)
	}
	return p.apply(r)
}

func (p *redactionPolicy) apply(r restoredRules) error {
	err := p.log.SetRedaction(p.configured.With(r.Rules))
	if err == nil {
		p.restored.Store(&r)
	}
	return err
}

// RecordRedaction makes rules those of a data directory: a command that opens the
// directory by itself must not store what the server would have masked.
func RecordRedaction(dir string, rules ledger.Redaction) error {
	text, err := yaml.Marshal(ConfigFile{Redact: rules})
	path, text := filepath.Join(dir, datadir.Redaction), append([]byte("# Written by `ledger serve --config`.\n"), text...)
	// A server must be able to start on a full disk.
	if old, _ := os.ReadFile(path); err == nil && !bytes.Equal(old, text) {
		err = datadir.Replace(path, text)
	}
	return datadir.Unusable(dir, err)
}

// RecordedRedaction returns the rules of a data directory.
func RecordedRedaction(dir string) (ledger.Redaction, error) {
	path := filepath.Join(dir, datadir.Redaction)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return ledger.Redaction{}, nil
	}
	f, err := ReadConfig(path)
	if err != nil {
		return f.Redact, fmt.Errorf("%w; to write it anew, run ledger serve --config FILE, with a redact section in that file", err)
	}
	return f.Redact, nil
}
