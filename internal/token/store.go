package token

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/inside"
	"jobledger/internal/pause"
	"jobledger/internal/streams"
	"jobledger/ledger"
)

const (
	bucket = "LEDGER_TOKENS"
	// trusted is how long a server goes by what it has read of a token.
	trusted  = time.Second
	patience = 5 * time.Second
)

// ErrRefused reports a secret that is no token's, or whose token has ended.
var ErrRefused = errors.New("the token")

// A Store is the tokens of one ledger.
type Store struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	kv     jetstream.KeyValue
	log    *ledger.Log
	seen   *lru.Cache[string, sighting]
}

// An entry is never deleted, so that events can always name their token.
type entry struct {
	Token
	Hash string `json:"sha256"`
	// Home is the host and the file of a token that a server wrote for itself.
	Home     string `json:"home,omitempty"`
	revision uint64
}

type sighting struct {
	entry
	asked time.Time
}

// Open returns the store on js, and creates its bucket if that is missing.
func Open(ctx context.Context, js jetstream.JetStream, log *ledger.Log) (s *Store, err error) {
	s = &Store{js: js, log: log}
	s.seen, _ = lru.New[string, sighting](10_000) // only a size below one fails
	if s.kv, err = streams.KeyValue(ctx, js, bucket, log.Replicas()); err == nil {
		s.stream, err = js.Stream(ctx, "KV_"+bucket)
	}
	return s, err
}

func unavailable(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, ledger.ErrFull) {
		return err
	} else if streams.Full(err) {
		return fmt.Errorf("%w: store a token: %s", ledger.ErrFull, streams.FullHint)
	}
	return fmt.Errorf("%w: NATS does not answer about tokens (%s): %s", ledger.ErrUnavailable, err.Error(), streams.Advice(err))
}

// get returns an entry without an id if there is none.
func (s *Store) get(ctx context.Context, id string) (e entry, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stored, err := s.kv.Get(ctx, id)
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return e, nil
	} else if err != nil {
		return e, unavailable(err)
	}
	if err := json.Unmarshal(stored.Value(), &e); err != nil {
		return entry{}, fmt.Errorf("%w: token %s cannot be read: %w", ledger.ErrDamaged, id, err)
	}
	e.revision = stored.Revision()
	return e, nil
}

// put replaces the revision that e was read at. Whoever came first wrote the same:
// an entry is only ever created, and then revoked.
func (s *Store) put(ctx context.Context, e entry) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	value, _ := json.Marshal(e) // always encodes
	for {
		_, err := streams.Ask(ctx, s.js, func(ctx context.Context) (uint64, error) { return s.kv.Update(ctx, e.ID, value, e.revision) })
		if streams.Taken(err) {
			return nil
		} else if !streams.InFlight(err) || !pause.For(ctx, 10*time.Millisecond) {
			return unavailable(err)
		}
	}
}

// Check returns the token of a secret, or fails with [ErrRefused]. If the bucket
// does not answer, it returns that error beside the token as it last saw it, if any.
func (s *Store) Check(ctx context.Context, secret string) (_ Token, err error) {
	hash := hashOf(secret)
	last, _ := s.seen.Get(hash)
	// A revocation is final, whatever a leader that has been replaced may say.
	if asked := time.Now(); asked.Sub(last.asked) >= trusted && last.Revoked.IsZero() {
		var e entry
		if e, err = s.get(ctx, hash[:idLength]); err == nil && subtle.ConstantTimeCompare([]byte(e.Hash), []byte(hash)) == 1 {
			last = sighting{e, asked}
			s.seen.Add(hash, last)
		} else if err == nil {
			return Token{}, fmt.Errorf("%w is missing or wrong: send one from ledger token create, or the server's admin.token, "+
				"as a bearer token (LEDGER_TOKEN; in Salt, ledger.token)", ErrRefused)
		}
	}
	if state := last.State(time.Now()); state != Active {
		return Token{}, fmt.Errorf("%w %s is %s: get another with ledger token create", ErrRefused, last.ID, state)
	}
	return last.Token, err
}

// Create makes a token with the name, role, minion and expiry of t, and returns
// its secret, which is kept nowhere. The note comes first, so that no token lacks one.
func (s *Store) Create(ctx context.Context, t Token, user string) (_ Token, secret string, _ error) {
	if err := t.check(); err != nil {
		return t, "", err
	}
	secret = "ledger_" + rand.Text()
	e := entryOf(secret, t)
	if err := s.note(ctx, "create", e.Token, user); err != nil {
		return t, "", err
	}
	return e.Token, secret, s.put(ctx, e)
}

func entryOf(secret string, t Token) entry {
	e := entry{Token: t, Hash: hashOf(secret)}
	e.ID, e.Created = e.Hash[:idLength], time.Now().UTC()
	return e
}

func (s *Store) note(ctx context.Context, action string, t Token, user string) error {
	note := map[string]any{"action": action, "id": t.ID, "name": t.Name, "role": t.Role, "user": user}
	if t.Minion != "" {
		note["minion"] = t.Minion
	}
	if !t.Expires.IsZero() {
		note["expires"] = t.Expires.UTC().Format(time.RFC3339)
	}
	value, _ := ledger.ValueOf(note) // always encodes
	return s.log.Inside(inside.Key{}).NoteToken(ctx, value)
}

// Adopt makes the secret in a server's own file an admin token, and revokes those
// that the file held before. It appends nothing, and revives none that is revoked.
func (s *Store) Adopt(ctx context.Context, secret, home string) (Token, error) {
	e := entryOf(secret, Token{Name: home, Role: Admin})
	if known, err := s.get(ctx, e.ID); err != nil || known.ID != "" {
		return known.Token, err
	}
	all, err := s.entries(ctx)
	for _, old := range all {
		if err == nil && old.Home == home && old.Revoked.IsZero() {
			old.Revoked = e.Created
			err = s.put(ctx, old)
		}
	}
	if e.Home = home; err == nil {
		err = s.put(ctx, e)
	}
	return e.Token, err
}

// entries asks the leader for each: the bucket's own lister may read a replica that lags.
func (s *Store) entries(ctx context.Context) (all []entry, _ error) {
	for seq := uint64(1); ; {
		m, err := streams.Ask(ctx, s.js, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return streams.Next(ctx, s.stream, "$KV."+bucket+".*", seq)
		})
		if m == nil {
			return all, unavailable(err)
		}
		e := entry{revision: m.Sequence}
		if seq = m.Sequence + 1; json.Unmarshal(m.Data, &e) == nil {
			all = append(all, e)
		}
	}
}

// List returns all tokens, the oldest first.
func (s *Store) List(ctx context.Context) ([]Token, error) {
	all, err := s.entries(ctx)
	latest := map[string]Token{} // one that is revoked meanwhile is met twice
	for _, e := range all {
		latest[e.ID] = e.Token
	}
	var tokens []Token
	for _, t := range latest {
		tokens = append(tokens, t)
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return tokens, err
}

// Revoke ends the token with an id or a name. When it returns, no server accepts that.
func (s *Store) Revoke(ctx context.Context, name, user string) (Token, error) {
	e, err := s.find(ctx, name)
	if err == nil && e.Revoked.IsZero() {
		e.Revoked = time.Now().UTC()
		if err = s.put(ctx, e); err == nil {
			err = s.note(ctx, "revoke", e.Token, user)
		}
	}
	if err == nil && !pause.For(ctx, trusted) {
		err = ctx.Err()
	}
	return e.Token, err
}

func (s *Store) find(ctx context.Context, name string) (entry, error) {
	if len(name) == idLength {
		if e, err := s.get(ctx, name); err != nil || e.ID != "" {
			return e, err
		}
	}
	all, err := s.entries(ctx)
	found, live := entry{}, []string{}
	for _, e := range all {
		if e.Name == name && e.Revoked.IsZero() {
			found, live = e, append(live, e.ID)
		} else if e.Name == name && found.ID == "" {
			found = e
		}
	}
	switch {
	case err == nil && found.ID == "":
		// The name is not repeated: it may be a secret.
		err = fmt.Errorf("a token with that id or name: %w; see ledger token list", ledger.ErrNotFound)
	case err == nil && len(live) > 1:
		err = fmt.Errorf("%w: %s are all named %q: give an id", ledger.ErrInvalid, strings.Join(live, ", "), name)
	}
	return found, err
}
