// Package rules decides which redaction rules a server applies: those of its
// configuration, and those that a restore has brought until a configuration replaces them.
package rules

import (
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

	"jobledger/internal/config"
	"jobledger/internal/datadir"
	"jobledger/internal/inside"
	"jobledger/internal/streams"
	"jobledger/ledger"
)

// The bucket exists once rules have been restored onto NATS servers that others may share.
const bucket, key = "LEDGER_RULES", "restored"

// restored are the rules that one restore has brought.
type restored struct {
	ID    string           `json:"id"`
	Rules config.Redaction `json:"redaction"`
}

// A Set is the rules that one server's log applies.
type Set struct {
	js   jetstream.JetStream
	log  *ledger.Log
	own  config.Redaction
	path string

	changing sync.Mutex
	// taken is as in the file. It has an id and no rules where a configuration has replaced them.
	taken atomic.Pointer[restored]
}

// Open adds the restored rules to those that log was opened with, before anything is
// appended. With replace, it drops them for this directory, now and at later starts.
func Open(ctx context.Context, js jetstream.JetStream, log *ledger.Log, dir string, replace bool) (*Set, error) {
	s := &Set{js: js, log: log, own: config.Redaction(log.Inside(inside.Key{}).Redaction()), path: filepath.Join(dir, datadir.Restored)}
	var recorded restored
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
		err = s.take(restored{ID: taken.ID})
	}
	return s, err
}

// InForce returns the rules that the log applies.
func (s *Set) InForce() config.Redaction { return s.own.With(s.taken.Load().Rules) }

// Restore returns the id of the last restore that this server knows to have brought rules, or "".
func (s *Set) Restore() string { return s.taken.Load().ID }

// Add puts a backup's rules in force, here at once and on other servers when they [Set.Refresh].
func (s *Set) Add(ctx context.Context, rules ledger.Redaction) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	r := restored{rand.Text(), config.Redaction(rules)}
	if streams.Shared(s.js) {
		kv, err := streams.KeyValue(ctx, s.js, bucket, s.log.Replicas())
		if err == nil {
			text, _ := json.Marshal(r) // always encodes
			_, err = streams.Ask(ctx, s.js, func(ctx context.Context) (uint64, error) { return kv.Put(ctx, key, text) })
		}
		if err != nil {
			return fmt.Errorf("store the backup's redaction rules: %w", err)
		}
	}
	return s.take(r)
}

// Refresh takes up the rules that another server has restored.
func (s *Set) Refresh(ctx context.Context) error {
	if !streams.Shared(s.js) {
		return nil
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	r, err := s.fetch(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrKeyNotFound) || err == nil && r.ID == s.Restore() {
		return nil
	} else if err != nil {
		return fmt.Errorf("look for restored redaction rules: %w", err)
	}
	return s.take(r)
}

func (s *Set) fetch(ctx context.Context) (r restored, _ error) {
	if _, err := streams.Info(ctx, s.js, "KV_"+bucket); err != nil {
		return r, err
	}
	kv, err := streams.KeyValue(ctx, s.js, bucket, s.log.Replicas())
	if err != nil {
		return r, err
	}
	stored, err := kv.Get(ctx, key)
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(stored.Value(), &r)
	return r, err
}

// take records the rules in the directory, for commands that open it without a server.
func (s *Set) take(r restored) error {
	text, _ := json.MarshalIndent(r, "", "\t") // always encodes
	if err := datadir.Replace(s.path, text); err != nil {
		return datadir.Unusable(filepath.Dir(s.path), err)
	}
	return s.apply(r)
}

func (s *Set) apply(r restored) error {
	err := s.log.Inside(inside.Key{}).Redact(ledger.Redaction(s.own.With(r.Rules)))
	if err == nil {
		s.taken.Store(&r)
	}
	return err
}
