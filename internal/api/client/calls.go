package client

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// JIDs allocates count JIDs.
func (c *Client) JIDs(ctx context.Context, count int) ([]string, error) {
	doc, err := fetch[api.JIDs](ctx, c, call{method: http.MethodPost, path: "/v1/jids", query: url.Values{"count": {strconv.Itoa(count)}}})
	return doc.JIDs, err
}

// Append stores one record.
func (c *Client) Append(ctx context.Context, r api.Record) (api.Receipt, error) {
	return fetch[api.Receipt](ctx, c, call{method: http.MethodPost, path: "/v1/events", body: r})
}

// AppendBatch stores records in order, and returns a receipt for each.
func (c *Client) AppendBatch(ctx context.Context, records []api.Record) ([]api.Receipt, error) {
	doc, err := fetch[api.Receipts](ctx, c, call{method: http.MethodPost, path: "/v1/events/batch", body: api.Batch{Records: records}})
	return doc.Receipts, err
}

// CloseOld declares the pending minions of old imported jobs missing.
func (c *Client) CloseOld(ctx context.Context, jids []string) (api.Closed, error) {
	return fetch[api.Closed](ctx, c, call{method: http.MethodPost, path: "/v1/close-old-jobs", body: api.JIDs{JIDs: jids}})
}

// Job is [Client.OpenJob] for a job that fits in memory.
func (c *Client) Job(ctx context.Context, jid string, filter url.Values) (api.Job, error) {
	return fetch[api.Job](ctx, c, call{method: http.MethodGet, path: "/v1/jobs/" + api.PathSegment(jid), query: filter})
}

// Summary reads one job without its results.
func (c *Client) Summary(ctx context.Context, jid string) (api.Summary, error) {
	return fetch[api.Summary](ctx, c, call{method: http.MethodGet, path: "/v1/jobs/" + api.PathSegment(jid) + "/summary"})
}

// Outcomes reads one job with its arguments and verdicts, and without its results.
func (c *Client) Outcomes(ctx context.Context, jid string, at url.Values) (api.Outcomes, error) {
	return fetch[api.Outcomes](ctx, c, call{method: http.MethodGet, path: "/v1/jobs/" + api.PathSegment(jid) + "/outcomes", query: at})
}

// Resolve turns "last" into the JID of the newest job that is no look-up, as of the
// parameter at, unless a job really has that JID. Any other JID stays as it is.
func (c *Client) Resolve(ctx context.Context, jid string, at url.Values) (string, error) {
	if jid != "last" {
		return jid, nil
	}
	if _, err := c.Summary(ctx, jid); err == nil || api.ErrorOf(err).Kind != api.NotFound {
		return jid, err
	}
	for newest, err := range c.Jobs(ctx, at, 1) {
		return newest.JID, err
	}
	return "", &api.Error{Kind: api.NotFound, Message: "there is no last job: the ledger has none yet"}
}

// Minions yields up to limit minions, by id; 0 is all.
func (c *Client) Minions(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.Standing, error] {
	return list[api.Standing](ctx, c, "/v1/minions", filter, limit)
}

// Minion returns how one minion stands, and what is failing on it.
func (c *Client) Minion(ctx context.Context, id string, at url.Values) (api.Diagnosis, error) {
	return fetch[api.Diagnosis](ctx, c, call{method: http.MethodGet, path: "/v1/minions/" + api.PathSegment(id), query: at})
}

// History yields up to limit of one minion's jobs, newest first; 0 is all.
func (c *Client) History(ctx context.Context, id string, filter url.Values, limit int) iter.Seq2[api.Part, error] {
	return list[api.Part](ctx, c, "/v1/minions/"+api.PathSegment(id)+"/history", filter, limit)
}

// Causes yields up to limit causes of failure, the widest first; 0 is all.
func (c *Client) Causes(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.Cause, error] {
	return list[api.Cause](ctx, c, "/v1/causes", filter, limit)
}

// Retire takes minions out of lists, counts and alerts.
func (c *Client) Retire(ctx context.Context, order result.Retirement) (api.Retired, error) {
	return fetch[api.Retired](ctx, c, call{method: http.MethodPost, path: "/v1/retirements", body: order})
}

// Rebuild returns when the server has folded its views again.
func (c *Client) Rebuild(ctx context.Context) (api.Views, error) {
	return fetch[api.Views](ctx, c, call{method: http.MethodPost, path: "/v1/views/rebuild", within: forever})
}

// Jobs yields up to limit jobs, newest first; 0 is all.
func (c *Client) Jobs(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.Summary, error] {
	return list[api.Summary](ctx, c, "/v1/jobs", filter, limit)
}

// Events yields up to limit events, in order; 0 is all.
func (c *Client) Events(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.Event, error] {
	return list[api.Event](ctx, c, "/v1/events", filter, limit)
}

func list[T any](ctx context.Context, c *Client, path string, filter url.Values, limit int) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		query := url.Values{}
		maps.Copy(query, filter)
		for count := 0; limit == 0 || count < limit; {
			size := api.MaxPage
			if limit > 0 {
				size = min(size, limit-count)
			}
			query.Set("limit", strconv.Itoa(size))
			page, err := fetch[api.Page[T]](ctx, c, call{method: http.MethodGet, path: path, query: query})
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.Items {
				count++
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.Set("cursor", page.Next)
		}
	}
}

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

// Receivers yields up to limit receivers of notifications; 0 is all.
func (c *Client) Receivers(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.Receiver, error] {
	return list[api.Receiver](ctx, c, "/v1/receivers", filter, limit)
}

// TestReceiver has the server send a sample to a receiver.
func (c *Client) TestReceiver(ctx context.Context, name string) (api.TestDelivery, error) {
	return fetch[api.TestDelivery](ctx, c, call{method: http.MethodPost, path: "/v1/receivers/" + api.PathSegment(name) + "/test"})
}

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
