package client

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"jobledger/internal/api"
)

// StateChanges yields up to limit changes that states have made, newest first; 0 is all.
func (c *Client) StateChanges(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.StateChange, error] {
	return list[api.StateChange](ctx, c, "/v1/changes", filter, limit)
}

// States yields up to limit states; 0 is all.
func (c *Client) States(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.FleetState, error] {
	return list[api.FleetState](ctx, c, "/v1/states", filter, limit)
}

// State yields a state on up to limit minions; 0 is all.
func (c *Client) State(ctx context.Context, id string, filter url.Values, limit int) iter.Seq2[api.StateInstance, error] {
	return list[api.StateInstance](ctx, c, "/v1/states/"+api.PathSegment(id), filter, limit)
}

// Diff yields up to limit differences between a job and the one in the parameter to; 0 is all.
func (c *Client) Diff(ctx context.Context, jid string, filter url.Values, limit int) iter.Seq2[api.StateDifference, error] {
	return list[api.StateDifference](ctx, c, "/v1/jobs/"+api.PathSegment(jid)+"/diff", filter, limit)
}

// JobTargets yields the ids of a job's minions.
func (c *Client) JobTargets(ctx context.Context, jid string, filter url.Values) iter.Seq2[string, error] {
	return list[string](ctx, c, "/v1/jobs/"+api.PathSegment(jid)+"/targets", filter, 0)
}

// Search yields pages until they have limit hits in all; 0 is no limit.
func (c *Client) Search(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.Hits, error] {
	const most = 1000
	return func(yield func(api.Hits, error) bool) {
		query := maps.Clone(filter)
		for found := 0; limit == 0 || found < limit; {
			query.Set("limit", strconv.Itoa(min(cmp.Or(max(limit-found, 0), most), most)))
			page, err := fetch[api.Hits](ctx, c, call{method: http.MethodGet, path: "/v1/search", query: query})
			if !yield(page, err) || page.Next == "" {
				return
			}
			found += len(page.Items)
			query.Set("cursor", page.Next)
		}
	}
}
