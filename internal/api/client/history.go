package client

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"

	"jobledger/internal/api"
)

// forever is the patience for a call that takes as long as the log is.
const forever = math.MaxInt64

// Status returns how the ledger stands.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return fetch[api.Status](ctx, c, call{method: http.MethodGet, path: "/v1/status"})
}

// QuickStatus is [Client.Status] without waiting for new totals.
func (c *Client) QuickStatus(ctx context.Context) (api.Status, error) {
	return fetch[api.Status](ctx, c, call{method: http.MethodGet, path: "/v1/status", query: url.Values{"quick": {"true"}}})
}

// Position returns the place in the log of a time or a sequence.
func (c *Client) Position(ctx context.Context, at string) (api.Position, error) {
	return fetch[api.Position](ctx, c, call{method: http.MethodGet, path: "/v1/position", query: url.Values{"at": {at}}})
}

// Checkpoint returns the signed head of the log.
func (c *Client) Checkpoint(ctx context.Context) (api.Checkpoint, error) {
	return fetch[api.Checkpoint](ctx, c, call{method: http.MethodGet, path: "/v1/checkpoint", within: forever})
}

// CheckpointAt returns the signed head that the log had at a size.
func (c *Client) CheckpointAt(ctx context.Context, size uint64) (api.Checkpoint, error) {
	query := url.Values{"size": {strconv.FormatUint(size, 10)}}
	return fetch[api.Checkpoint](ctx, c, call{method: http.MethodGet, path: "/v1/checkpoint", query: query, within: forever})
}

// Verify audits the whole ledger.
func (c *Client) Verify(ctx context.Context, checkpoints []string) (api.Report, error) {
	return fetch[api.Report](ctx, c, call{method: http.MethodPost, path: "/v1/verify", body: api.Audit{Checkpoints: checkpoints}, within: forever})
}

// Proof returns the file that proves a job.
func (c *Client) Proof(ctx context.Context, jid string) ([]byte, error) {
	return fetch[[]byte](ctx, c, call{method: http.MethodGet, path: "/v1/jobs/" + api.PathSegment(jid) + "/proof", within: forever})
}

// Archive moves every event into segments.
func (c *Client) Archive(ctx context.Context) (api.Status, error) {
	return fetch[api.Status](ctx, c, call{method: http.MethodPost, path: "/v1/archive", within: forever})
}

// Erase removes a job.
func (c *Client) Erase(ctx context.Context, jid string, order api.Erasure) (api.Erased, error) {
	return fetch[api.Erased](ctx, c, call{method: http.MethodPost, path: "/v1/jobs/" + api.PathSegment(jid) + "/erase", body: order, within: forever})
}

// Redact takes secrets out of stored history.
func (c *Client) Redact(ctx context.Context, order api.Redaction) (api.Redacted, error) {
	return fetch[api.Redacted](ctx, c, call{method: http.MethodPost, path: "/v1/redactions", body: order, within: forever})
}

// BackupFile returns a file of a backup. Asking for its manifest begins one.
func (c *Client) BackupFile(ctx context.Context, name string) ([]byte, error) {
	call := call{method: http.MethodGet, path: "/v1/backup/" + name, within: forever}
	if name == api.BackupManifest {
		call.method, call.path = http.MethodPost, "/v1/backup"
	}
	doc, err := fetch[api.File](ctx, c, call)
	return doc.Content, err
}

// BackupDone tells the ledger that a backup is complete.
func (c *Client) BackupDone(ctx context.Context) error {
	_, err := fetch[api.Status](ctx, c, call{method: http.MethodPost, path: "/v1/backup/done"})
	return err
}

// Restore installs a backup that is packed as a tar stream. It is sent once.
func (c *Client) Restore(ctx context.Context, packed io.Reader) (api.Restored, error) {
	return upload[api.Restored](ctx, c, "/v1/restore", packed)
}

// Repair puts back what the ledger has lost, from a backup as [Client.Restore] takes it.
func (c *Client) Repair(ctx context.Context, packed io.Reader) (api.Repaired, error) {
	return upload[api.Repaired](ctx, c, "/v1/repair", packed)
}

func upload[T any](ctx context.Context, c *Client, path string, packed io.Reader) (doc T, _ error) {
	if _, err := c.Status(ctx); err != nil { // which finds a server that answers
		return doc, err
	}
	resp, err := c.send(ctx, call{method: http.MethodPost, path: path}, api.Tar, packed)
	if err != nil {
		return doc, err
	}
	defer resp.Body.Close()
	err = decode(resp, &doc)
	return doc, err
}
