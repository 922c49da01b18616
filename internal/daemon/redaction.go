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

	"github.com/nats-io/nats.go/jetstream"
	"go.yaml.in/yaml/v3"

	"jobledger/internal/redact"
	"jobledger/internal/storage/datadir"
	"jobledger/internal/storage/streams"
	"jobledger/ledger"
)

// The rulesBucket exists once rules have been restored onto NATS servers that others may share.
const rulesBucket, rulesKey = "LEDGER_RULES", "restored"

// restoredRules are the rules that one restore has brought.
type restoredRules struct {
	ID    string        `json:"id"`
	Rules redact.Config `json:"redaction"`
}

// A redaction is the rules that one server's log applies: those of its configuration,
// and those that a restore has brought until a configuration replaces them.
type redaction struct {
	js   jetstream.JetStream
	log  *ledger.Log
	own  redact.Config
	path string

	changing sync.Mutex
	// taken is as in the file. It has an id and no rules where a configuration has replaced them.
	taken atomic.Pointer[restoredRules]
}

// openRedaction adds the restored rules to those that log was opened with, before anything is
// appended. With replace, it drops them for this directory, now and at later starts.
func openRedaction(ctx context.Context, js jetstream.JetStream, log *ledger.Log, dir string, replace bool) (*redaction, error) {
	s := &redaction{js: js, log: log, own: redact.Config(log.Redaction()), path: filepath.Join(dir, datadir.Restored)}
	var recorded restoredRules
	text, err := os.ReadFile(s.path)
	if err == nil {
		err = json.Unmarshal(text, &recorded)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = s.apply(recorded)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s cannot be read (%s): give its rules with --config, and delete it", ledger.ErrInvalid, s.path, err.Error())
	}
	if err := s.Refresh(ctx); err != nil {
		return nil, err
	}
	if taken := s.taken.Load(); replace && taken.Rules.Len() > 0 {
		err = s.take(restoredRules{ID: taken.ID})
	}
	return s, err
}

// InForce returns the rules that the log applies.
func (s *redaction) InForce() redact.Config { return s.own.With(s.taken.Load().Rules) }

// Restore returns the id of the last restore that this server knows to have brought rules, or "".
func (s *redaction) Restore() string { return s.taken.Load().ID }

// Add puts a backup's rules in force, here at once and on other servers when they [redaction.Refresh].
func (s *redaction) Add(ctx context.Context, rules ledger.Redaction) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	r := restoredRules{rand.Text(), redact.Config(rules)}
	if streams.Shared(s.js) {
		kv, err := streams.KeyValue(ctx, s.js, rulesBucket, s.log.Replicas())
		if err == nil {
			text, _ := json.Marshal(r) // always encodes
			_, err = kv.Put(ctx, rulesKey, text)
		}
		if err != nil {
			return fmt.Errorf("store the backup's redaction rules: %w", err)
		}
	}
	return s.take(r)
}

// Refresh takes up the rules that another server has restored.
func (s *redaction) Refresh(ctx context.Context) error {
	if !streams.Shared(s.js) {
		return nil
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	r, err := s.fetch(ctx)
	if err == nil && (r.ID == "" || r.ID == s.Restore()) {
		return nil
	} else if err != nil {
		return fmt.Errorf("look for restored redaction rules: %w", err)
	}
	return s.take(r)
}

// fetch returns rules without an id if none have been restored.
func (s *redaction) fetch(ctx context.Context) (r restoredRules, _ error) {
	if exists, err := streams.BucketExists(ctx, s.js, rulesBucket); !exists {
		return r, err
	}
	kv, err := streams.KeyValue(ctx, s.js, rulesBucket, s.log.Replicas())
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
func (s *redaction) take(r restoredRules) error {
	text, _ := json.MarshalIndent(r, "", "\t") // always encodes
	if err := datadir.Replace(s.path, text); err != nil {
		return datadir.Unusable(filepath.Dir(s.path), err)
	}
	return s.apply(r)
}

func (s *redaction) apply(r restoredRules) error {
	err := s.log.SetRedaction(ledger.Redaction(s.own.With(r.Rules)))
	if err == nil {
		s.taken.Store(&r)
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
		return f.Redact, fmt.Errorf("%w; to write it anew, run ledger serve --config FILE", err)
	}
	return f.Redact, nil
}
