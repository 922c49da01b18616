package server

import (
	"context"
	"io"

	"jobledger/internal/api"
	"jobledger/internal/storage/format"
)

// Maintenance is the daemon's work over time, as far as the API reports on it or orders it.
type Maintenance interface {
	// Status asks the log, and StatusWithTotals the job view too. Latest is the last of either.
	Status(context.Context) (api.Status, error)
	StatusWithTotals(context.Context) (api.Status, error)
	Latest() api.Status
	ViewStatus() api.Views

	// Outage, Unwritable and CheckRoom say at once why a request would fail, or return nil.
	Outage() error
	Unwritable() error
	CheckRoom() error
	// Appended is told how each append has ended, and Missed of a job that lacks an event.
	Appended(error)
	Missed(jid, what string)

	Verify(context.Context, []format.TreeHead) (api.Report, error)
	Erase(ctx context.Context, jid string, order api.Erasure) (api.Erased, error)
	Redact(context.Context, api.Redaction) (api.Redacted, error)
	Repair(ctx context.Context, packed io.Reader) (api.Repaired, error)
	Rebuild(context.Context) error
}
