package server

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/api/scope"
	"jobledger/internal/auth"
	"jobledger/internal/budget"
	"jobledger/internal/encoding/input"
	"jobledger/internal/event"
	"jobledger/internal/pause"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

type trustKey struct{}

// Trust returns a context whose requests have a role without any token, as
// those on the socket do.
func Trust(ctx context.Context, role auth.Role) context.Context {
	return context.WithValue(ctx, trustKey{}, auth.Token{Role: role})
}

// TrustReader returns a context whose requests may read what a token may, which the caller has checked.
func TrustReader(ctx context.Context, t auth.Token) context.Context {
	if t.Role.Covers(auth.Read) {
		t = auth.Token{Role: auth.Read}
	}
	return context.WithValue(ctx, trustKey{}, t)
}

// outageGrace is how long a request waits for the end of an outage that has lasted.
const outageGrace = time.Second / 4

// authorize lets h serve those who have a role, while there is room for them.
func (s *Server) authorize(needs auth.Role, h handler) handler {
	if needs == anyone {
		return h
	}
	return func(r *request) (err error) {
		// Metrics are needed most while all else is refused.
		urgent := r.Pattern == "GET /metrics"
		if !urgent {
			if s.outage() != nil && pause.For(r.Context(), outageGrace) && s.outage() != nil {
				return s.outage()
			} else if err := r.queueFor(s.limits.requests); err != nil {
				return err
			}
		}
		ctx := r.Context()
		if urgent {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Second)
			defer cancel()
		}
		r.caller, err = s.identify(ctx, r)
		r.unchecked = err != nil
		if r.unchecked && (!urgent || r.caller.ID == "") {
			return err
		}
		if r.caller.Role == auth.Scoped && needs == auth.Read {
			return r.forbid("%s needs one without --minions and --no-results", r.Pattern)
		} else if !r.caller.Role.Covers(needs) {
			return r.forbid("%s needs the role %s", r.Pattern, strings.Replace(string(needs.Public()), string(auth.Minion), string(auth.Write), 1))
		}
		if r.caller.Role == auth.Minion {
			if err := r.limits.minions.enter(r); err != nil {
				return err
			}
		}
		ctx = budget.With(event.WithToken(r.Context(), r.caller.ID), &budget.Account{Passing: s.limits.large, Kept: s.limits.answers})
		defer budget.Settle(ctx)
		// An administrator's task is long anyway, and must not stop halfway.
		if needs != auth.Admin {
			ctx = projections.Impatient(ctx)
		}
		r.Request = r.WithContext(ctx)
		if r.caller.Role == auth.Scoped {
			return r.withinScope(h)
		}
		return h(r)
	}
}

// withinScope serves a scoped token. The views then answer as if there were no other minions,
// and [Server.handle] narrows what is left.
func (r *request) withinScope(h handler) error {
	r.scope = scope.New(r.caller.Minions, r.caller.NoResults)
	// A filter would tell what it has matched.
	query := r.URL.Query()
	if r.scope.NoResults && (query.Has("metadata") || query.Has("text") || query.Has("name") && r.Pattern == "GET /v1/changes" || strings.Contains(r.Pattern, "/pillar/")) {
		return r.forbid("one with --no-results reads no pillars, and does not search results, metadata or the names of changes")
	}
	r.Request = r.WithContext(projections.Seeing(r.Context(), r.scope.Only))
	if id := r.path("id"); id != "" && !r.scope.Sees(id) {
		return r.scope.Refusal(ledger.ErrNotFound)
	}
	return r.scope.Refusal(h(r))
}

func (s *Server) identify(ctx context.Context, r *request) (auth.Token, error) {
	if t, ok := ctx.Value(trustKey{}).(auth.Token); ok {
		return t, nil
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		secret = ""
	}
	return s.tokens.Check(ctx, strings.TrimSpace(secret))
}

func (r *request) forbid(format string, args ...any) error {
	who := "the socket's group"
	if r.caller.ID != "" {
		who = "the token " + r.caller.ID
	}
	return api.Errorf(api.Forbidden,
		"%s has the role %s, and %s: get another with ledger token create", who, r.caller.Role.Public(), fmt.Sprintf(format, args...))
}

// restrictToMinion holds a minion's token to its own returns, and to times that have come:
// lists go by those.
func (r *request) restrictToMinion(record *ledger.Record) error {
	if r.caller.Role != auth.Minion {
		return nil
	} else if now := time.Now(); record.Occurred.After(now) {
		record.Occurred = now
	}
	p := record.Payload()
	// Nothing shows that a resource is this minion's, and not another minion by that name.
	ofResource := p.Resource != "" && record.Minion == p.Resource && p.Minion == r.caller.Minion
	if record.Kind != subjects.Return || record.Minion != r.caller.Minion && !ofResource || result.OnMaster(p.Function()) {
		return r.forbid("writes only the returns of %q", r.caller.Minion)
	} else if record.Minion != r.caller.Minion {
		record.Minion = r.caller.Minion + "/" + p.Resource
	}
	return nil
}

// beginLongPoll makes a request one of the streams, which may stay for long. Its context
// then ends when the server starts to stop, or within seconds of its token.
func (s *Server) beginLongPoll(r *request) (context.Context, error) {
	if err := r.queueFor(s.limits.streams); err != nil {
		return nil, err
	}
	ctx, end := context.WithCancelCause(r.Context())
	asked := *r
	r.Request = r.WithContext(ctx)
	if r.caller.ID != "" {
		go func() {
			for pause.For(ctx, time.Second) {
				if _, err := s.identify(ctx, &asked); errors.Is(err, auth.ErrRefused) {
					end(err)
				}
			}
		}()
	}
	waiting, release := s.interruptible(ctx)
	r.held = append(r.held, release, func() { end(nil) })
	return waiting, nil
}

func (s *Server) createToken(r *request) (any, error) {
	var order api.TokenOrder
	if err := r.into(&order, `{"role": "read", "name": "grafana", "expires": "90d"}`); err != nil {
		return nil, err
	}
	t := auth.Token{Name: order.Name, Role: auth.Role(order.Role), Minion: order.Minion, Scope: order.Scope}
	if t.Role == "" && t.Minion != "" {
		t.Role = auth.Minion
	}
	if order.Expires != "" {
		life, err := input.Duration(order.Expires)
		if err != nil || life <= 0 {
			return nil, invalid("expires must be a duration such as 12h or 90d, and less than 290 years")
		}
		t.Expires = time.Now().Add(life).UTC()
	}
	if err := s.maintenance.CheckRoom(); err != nil {
		return nil, err
	}
	t, secret, err := s.tokens.Create(r.Context(), t, order.User)
	doc := tokenOf(t)
	doc.Secret = secret
	return doc, err
}

func (s *Server) listTokens(r *request) (any, error) {
	tokens, err := s.tokens.List(r.Context())
	return pageOf(r, tokens, err, tokenOf)
}

func (s *Server) revokeToken(r *request) (any, error) {
	var order api.TokenOrder
	if r.ContentLength != 0 {
		if err := r.into(&order, `{"user": "alice"}`); err != nil {
			return nil, err
		}
	}
	t, err := s.tokens.Revoke(r.Context(), r.path("id"), order.User)
	return tokenOf(t), err
}
