package event

import "context"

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
