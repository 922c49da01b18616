package auth

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"jobledger/internal/api"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/streams"
	"jobledger/ledger"
)

// cacheTime is how long a server goes by what it has read of a token.
const cacheTime = time.Second

// ErrRefused reports a secret that is no token's, or whose token has ended.
var ErrRefused error = &api.Error{Kind: api.Unauthorized, Message: "the token"}

// A Store is the tokens of one ledger.
type Store struct {
	kv    *streams.Bucket
	log   *eventlog.Log
	cache *lru.Cache[string, cachedToken]

	revoked revocations
	// loaded is true once those include all that the log has.
	loaded  atomic.Bool
	loading sync.Mutex
	// believed is true if checks do not wait for that.
	believed bool
}

type cachedToken struct {
	Token
	asked time.Time
}

// Open returns the store of a log, and creates its bucket if that is missing.
func Open(ctx context.Context, log *eventlog.Log) (s *Store, err error) {
	s = &Store{log: log, revoked: revocations{byID: map[string]entry{}}}
	s.cache, _ = lru.New[string, cachedToken](10_000) // only a size below one fails
	s.kv, err = log.Bucket(ctx, bucket)
	return s, err
}

// Part returns the bucket, to be checked for damage.
func (s *Store) Part() streams.Part { return s.kv.Part() }

// get returns an entry without an id if there is none. A revocation is final,
// whatever the bucket may say.
func (s *Store) get(ctx context.Context, id string) (e entry, err error) {
	if known, ok := s.revoked.get(id); ok {
		return known, nil
	}
	_, err = s.read(ctx, id, &e)
	return e, err
}

// entries is like get for all tokens, the oldest first.
func (s *Store) entries(ctx context.Context) ([]entry, error) {
	if err := s.awaitRevocations(ctx); err != nil {
		return nil, err
	}
	all, err := s.stored(ctx)
	if err != nil {
		return nil, err
	}
	for _, known := range s.revoked.all() {
		if e := all[known.ID]; e.Revoked.IsZero() {
			all[known.ID] = e.revokedAs(known)
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b entry) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) }), nil
}

// Check returns the token of a secret, or fails with [ErrRefused]. If the bucket
// does not answer, it returns that error beside the token as it last saw it, if any.
func (s *Store) Check(ctx context.Context, secret string) (_ Token, err error) {
	hash := hashOf(secret)
	last, _ := s.cache.Get(hash)
	if known, ok := s.revoked.get(hash[:idLength]); ok {
		last.Token = known.Token
	} else if asked := time.Now(); asked.Sub(last.asked) >= cacheTime {
		var e entry
		_, err = s.read(ctx, hash[:idLength], &e)
		switch {
		case err != nil:
		case !e.Revoked.IsZero():
			s.revoked.add(e)
			last.Token = e.Token
		case subtle.ConstantTimeCompare([]byte(e.Hash), []byte(hash)) == 1:
			last = cachedToken{e.Token, asked}
			s.cache.Add(hash, last)
		default:
			return Token{}, fmt.Errorf("%w is missing or wrong: send one from ledger token create, or the server's admin.token, "+
				"as a bearer token (LEDGER_TOKEN; in Salt, ledger.token)", ErrRefused)
		}
	}
	if state := last.State(time.Now()); state != Active {
		return Token{}, fmt.Errorf("%w %s is %s: get another with ledger token create", ErrRefused, last.ID, state)
	}
	return last.Token, err
}

// List returns all tokens, the oldest first.
func (s *Store) List(ctx context.Context) ([]Token, error) {
	all, err := s.entries(ctx)
	return api.List(all, func(e entry) Token { return e.Token }), err
}

// find returns the token with an id, or else the active one with that name, or else the last that had it.
func (s *Store) find(ctx context.Context, name string) (entry, error) {
	if len(name) == idLength {
		if e, err := s.get(ctx, name); err != nil || e.ID != "" {
			return e, err
		}
	}
	all, err := s.entries(ctx)
	found, active := entry{}, []string{}
	for _, e := range all {
		if e.holds(name) {
			found, active = e, append(active, e.ID)
		} else if e.Name == name && len(active) == 0 {
			found = e
		}
	}
	switch {
	case err == nil && found.ID == "":
		// The name is not repeated: it may be a secret.
		err = fmt.Errorf("a token with that id or name: %w; see ledger token list", ledger.ErrNotFound)
	case len(active) > 1: // as stored before names were unique
		err = fmt.Errorf("%w: %s are all named %q: give an id", ledger.ErrInvalid, strings.Join(active, ", "), name)
	}
	return found, err
}
