package client

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"jobledger/internal/api"
)

// segment escapes an id for a path. Dots too: "." and ".." are ids like any.
func segment(id string) string { return strings.ReplaceAll(url.PathEscape(id), ".", "%2E") }

func fetch[T any](ctx context.Context, c *Client, call call) (T, error) {
	var doc T
	call.into = &doc
	_, err := c.do(ctx, call)
	return doc, err
}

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

// Job reads one job.
func (c *Client) Job(ctx context.Context, jid string) (api.Job, error) {
	return fetch[api.Job](ctx, c, call{method: http.MethodGet, path: "/v1/jobs/" + segment(jid)})
}

// Wait returns a job when it is complete, or as it stands at the deadline.
func (c *Client) Wait(ctx context.Context, jid string, deadline time.Time) (doc api.Job, complete bool, err error) {
	err = c.persist(ctx, func() error {
		timeout := max(time.Until(deadline), 0)
		status, err := c.once(ctx, call{
			method: http.MethodGet, path: "/v1/jobs/" + segment(jid) + "/wait",
			query: url.Values{"timeout": {timeout.String()}}, into: &doc,
		}, nil)
		complete = status == http.StatusOK
		return err
	})
	return doc, complete, err
}

// Rebuild returns when the server has folded its views again.
func (c *Client) Rebuild(ctx context.Context) (api.Views, error) {
	return fetch[api.Views](ctx, c, call{method: http.MethodPost, path: "/v1/views/rebuild", patient: true})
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
				if count++; !yield(item, nil) {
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
