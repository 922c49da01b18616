package history

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"

	"jobledger/internal/api"
	"jobledger/internal/auth"
	"jobledger/ledger"
)

// access is what keeps a ledger private: who may use it, and what it does not store.
type access struct {
	Tokens    auth.Saved       `json:"tokens"`
	Redaction ledger.Redaction `json:"redaction"`
}

// A Sealed is an access as a manifest holds it. No checkpoint covers that, and a
// flipped bit in a rule would let a secret through, so it has a digest.
type Sealed struct {
	Access json.RawMessage `json:"access,omitempty"`
	SHA256 string          `json:"access_sha256,omitempty"`
}

func digest(text []byte) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, text) // it has been parsed
	sum := sha256.Sum256(compact.Bytes())
	return hex.EncodeToString(sum[:])
}

func (a access) seal() Sealed {
	text, _ := json.Marshal(a) // always encodes
	return Sealed{text, digest(text)}
}

// open returns nil for a backup of a version that saved no access.
func (s Sealed) open() (*access, error) {
	if s.Access == nil && s.SHA256 == "" {
		return nil, nil
	} else if digest(s.Access) != s.SHA256 {
		return nil, errors.New("its tokens and redaction rules do not match their digest")
	}
	a := &access{}
	if err := json.Unmarshal(s.Access, a); err != nil {
		return nil, err
	}
	if err := errors.Join(a.Tokens.Check(), a.Redaction.Check()); err != nil {
		return nil, errors.New(err.Error()) // its kind is the caller's to say
	}
	return a, nil
}

// An AccessRestorer has the parts of a ledger that take a backup's access.
type AccessRestorer struct {
	Tokens *auth.Store
	// Redact returns when all servers apply these rules too.
	Redact func(context.Context, ledger.Redaction) error
}

// restore installs the access, and in any case the revocations that the events tell of.
func (r AccessRestorer) restore(ctx context.Context, a *access, logged auth.Logged) (*api.RestoredAccess, error) {
	if a == nil {
		return nil, r.Tokens.Restore(ctx, nil, logged)
	}
	done := &api.RestoredAccess{Tokens: len(a.Tokens), Rules: a.Redaction.Len()}
	if done.Rules > 0 {
		if err := r.Redact(ctx, a.Redaction); err != nil {
			return nil, err
		}
	}
	return done, r.Tokens.Restore(ctx, a.Tokens, logged)
}
