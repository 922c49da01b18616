package client

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
)

// Overview returns the topology, joined to the jobs.
func (c *Client) Overview(ctx context.Context, at url.Values) (api.Overview, error) {
	return fetch[api.Overview](ctx, c, call{method: http.MethodGet, path: "/v1/topology", query: at})
}

// Dump returns what has been declared.
func (c *Client) Dump(ctx context.Context, at url.Values) (msgpack.Value, error) {
	return fetch[msgpack.Value](ctx, c, call{method: http.MethodGet, path: "/v1/topology/dump", query: at})
}

// Targets returns the machines of a service or a unit.
func (c *Client) Targets(ctx context.Context, name string, at url.Values) (api.Targets, error) {
	query := url.Values{"name": {name}}
	maps.Copy(query, at)
	return fetch[api.Targets](ctx, c, call{method: http.MethodGet, path: "/v1/topology/targets", query: query})
}

// Revisions yields up to limit changes of the topology, newest first; 0 is all.
func (c *Client) Revisions(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.Revision, error] {
	return list[api.Revision](ctx, c, "/v1/topology/changes", filter, limit)
}

// Revision returns one change with all its operations.
func (c *Client) Revision(ctx context.Context, number string) (api.Revision, error) {
	return fetch[api.Revision](ctx, c, call{method: http.MethodGet, path: "/v1/topology/changes/" + api.PathSegment(number)})
}

// Change makes a change, which needs an id to be safe to repeat.
func (c *Client) Change(ctx context.Context, change api.Change) (api.Changed, error) {
	return fetch[api.Changed](ctx, c, call{method: http.MethodPost, path: "/v1/topology/changes", body: change, within: forever})
}

// Plan returns what [Client.Apply] would do.
func (c *Client) Plan(ctx context.Context, f api.FleetFile) (api.Applied, error) {
	return fetch[api.Applied](ctx, c, call{method: http.MethodPost, path: "/v1/topology/plan", body: f, within: forever})
}

// Apply brings the topology in line with a fleet file.
func (c *Client) Apply(ctx context.Context, f api.FleetFile) (api.Applied, error) {
	return fetch[api.Applied](ctx, c, call{method: http.MethodPost, path: "/v1/topology/apply", body: f, within: forever})
}
