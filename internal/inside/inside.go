// Package inside is what the log shares with the rest of this module, and promises to nobody else.
package inside

import (
	"context"
	"errors"
)

// A Key opens [jobledger/ledger.Log.Inside]. No other module can make one.
type Key struct{ _ byte }

// ErrOvertaken reports that another change to the topology came first, and that
// nothing was appended.
var ErrOvertaken = errors.New("another change came first")

type tokenKey struct{}

// WithToken returns a context whose writes record the id of the token that the
// caller has checked. The log itself knows no tokens.
func WithToken(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, tokenKey{}, id)
}

// Token returns the id from [WithToken], or "".
func Token(ctx context.Context) string {
	id, _ := ctx.Value(tokenKey{}).(string)
	return id
}
