package projections

import "context"

type seesKey struct{}

// Seeing returns a context under which queries answer as if only some minions existed. With nil, all do.
func Seeing(ctx context.Context, only func(minion string) bool) context.Context {
	return context.WithValue(ctx, seesKey{}, only)
}

// Only returns the test from [Seeing], or nil.
func Only(ctx context.Context) func(minion string) bool {
	only, _ := ctx.Value(seesKey{}).(func(string) bool)
	return only
}

// Only is that of the query's context. A fold has none.
func (r *Rows) Only() func(minion string) bool { return r.only }

// Sees reports whether a minion exists for the query.
func (r *Rows) Sees(minion string) bool { return r.only == nil || r.only(minion) }
