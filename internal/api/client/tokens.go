package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"jobledger/internal/api"
)

// CreateToken returns a new token with its secret. If an answer is lost on the
// way, one is left whose secret nobody has.
func (c *Client) CreateToken(ctx context.Context, order api.TokenOrder) (api.Token, error) {
	return fetch[api.Token](ctx, c, call{method: http.MethodPost, path: "/v1/tokens", body: order})
}

// Tokens yields up to limit tokens, the oldest first; 0 is all.
func (c *Client) Tokens(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.Token, error] {
	return list[api.Token](ctx, c, "/v1/tokens", filter, limit)
}

// RevokeToken ends the token with an id or a name, on all servers.
func (c *Client) RevokeToken(ctx context.Context, id, user string) (api.Token, error) {
	return fetch[api.Token](ctx, c, call{method: http.MethodPost, path: "/v1/tokens/" + api.PathSegment(id) + "/revoke", body: api.TokenOrder{User: user}})
}
