// Package auth keeps the API's tokens, as hashes in a bucket that all servers share.
package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/ledger"
	"jobledger/subjects"
)

// A Role says what a token may do.
type Role string

// The roles.
const (
	Minion Role = "minion" // write one minion's returns, and nothing else
	// Scoped reads within an [api.Scope]. People know it as read; it is a role of its own so that
	// a server which knows no scopes refuses the token.
	Scoped Role = "scoped-read"
	Read   Role = "read"
	Write  Role = "write" // a master: read, allocate JIDs and write any job's events
	Admin  Role = "admin"
)

// Covers reports whether r may do all that other may.
func (r Role) Covers(other Role) bool {
	return r == other || r == Admin || r == Write && other != Admin || r == Read && other == Scoped
}

// Public returns the name by which people know a role.
func (r Role) Public() Role {
	if r == Scoped {
		return Read
	}
	return r
}

const maxGlobs = 100

// A Token is all that is known of one, but for its secret.
type Token struct {
	// ID is the start of the secret's hash.
	ID     string `json:"id"`
	Name   string `json:"name,omitempty"`
	Role   Role   `json:"role"`
	Minion string `json:"minion,omitempty"`
	api.Scope
	// Expires and Revoked may be zero.
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
}

// The states of a token.
const (
	Active  = "active"
	Expired = "expired"
	Revoked = "revoked"
)

// State returns how a token stands at a time.
func (t Token) State(now time.Time) string {
	if !t.Revoked.IsZero() {
		return Revoked
	} else if !t.Expires.IsZero() && !now.Before(t.Expires) {
		return Expired
	}
	return Active
}

func (t Token) check() error {
	switch {
	case !slices.Contains([]Role{Minion, Scoped, Read, Write, Admin}, t.Role):
		return fmt.Errorf("%w: the role %.40q is none of read, write, admin and minion", ledger.ErrInvalid, t.Role)
	case t.Role.Public() == Read && t.Minion != "":
		return fmt.Errorf("%w: --minion makes a token that writes one minion's returns; to read only some minions, give --minions", ledger.ErrInvalid)
	case (t.Role == Scoped) != t.Narrows():
		return fmt.Errorf("%w: only a token with the role read can have --minions or --no-results", ledger.ErrInvalid)
	case t.Minions != nil && (len(t.Minions) == 0 || len(t.Minions) > maxGlobs || slices.ContainsFunc(t.Minions, func(g string) bool { return g == "" || len(g) > subjects.MaxID })):
		return fmt.Errorf("%w: --minions needs from 1 to %d globs such as 'web*', each of 1 to %d bytes", ledger.ErrInvalid, maxGlobs, subjects.MaxID)
	case (t.Role == Minion) != (t.Minion != ""):
		return fmt.Errorf("%w: a token is bound to a minion's id if its role is minion, and only then", ledger.ErrInvalid)
	case len(t.Minion) > subjects.MaxID || len(t.Name) > subjects.MaxID:
		return fmt.Errorf("%w: a name or a minion's id has at most %d bytes", ledger.ErrLimit, subjects.MaxID)
	}
	return nil
}

const idLength = 16

// hashOf needs no salt and no stretching, since secrets are random.
func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// IDOf returns the id that a secret's token has.
func IDOf(secret string) string { return hashOf(secret)[:idLength] }

func isID(text string) bool {
	return len(text) == idLength && strings.Trim(text, "0123456789abcdef") == ""
}
