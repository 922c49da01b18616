package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/history"
	"jobledger/internal/storage/format"
	"jobledger/projections"
)

// These routes prove, audit and manage history. Most take as long as they need.

// cancelOnStop adapts a handler that must not hold up a server that stops.
func (s *Server) cancelOnStop(fn func(context.Context, *request) (any, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		ctx, cancel := s.interruptible(r.Context())
		defer cancel()
		return fn(ctx, r)
	}
}

func (s *Server) getStatus(r *request) (any, error) {
	look := s.maintenance.StatusWithTotals
	if r.params.quick || r.scope != nil {
		look = s.maintenance.Status
	}
	status, err := look(r.Context())
	status.Activity, status.Receivers = s.metrics.activity(), s.notifier.List()
	if r.scope != nil {
		status.Totals = s.ownTotals(r)
	}
	return status, err
}

// ownTotals counts within a caller's scope, if that is quick. The totals that maintenance keeps are the whole fleet's.
func (s *Server) ownTotals(r *request) *api.Totals {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	if r.params.quick {
		return nil
	} else if totals, err := s.standings(r).Totals(ctx); err == nil {
		return &totals
	}
	return nil
}

func (s *Server) getCheckpoint(ctx context.Context, r *request) (any, error) {
	head, err := history.CurrentHead(ctx, s.views)
	if err == nil && r.query.Has("size") {
		head, err = history.HeadAt(ctx, s.storage, s.views, r.params.size)
	}
	return api.Checkpoint{
		Origin: format.OriginOf(s.signer.PublicKey), Size: head.Size, Root: head.Root.String(),
		PublicKey: s.signer.PublicKey, Text: s.signer.Sign(head),
	}, err
}

func (s *Server) verify(ctx context.Context, r *request) (any, error) {
	var doc api.Audit
	if err := r.into(&doc, `{"checkpoints": []}`); err != nil {
		return nil, err
	}
	var heads []format.TreeHead
	for i, text := range doc.Checkpoints {
		c, err := format.ParseCheckpoint([]byte(text))
		if err != nil {
			return nil, invalid("checkpoint %d: %v", i+1, err)
		}
		heads = append(heads, c.TreeHead)
	}
	if s.maintenance == nil {
		return history.Verify(ctx, s.storage, nil, heads)
	}
	return s.maintenance.Verify(ctx, heads)
}

func (s *Server) getProof(ctx context.Context, r *request) (any, error) {
	p, err := history.Prove(ctx, s.storage, s.views, s.signer, r.path("jid"))
	if err != nil {
		return nil, err
	}
	w := bufio.NewWriterSize(r.begin(api.Binary, p.Size), 32<<10)
	if err := p.Write(ctx, w); err != nil {
		return nil, err
	}
	return nil, w.Flush()
}

func (s *Server) archive(ctx context.Context, _ *request) (any, error) {
	if err := s.log.Archive(ctx, math.MaxUint64); err != nil {
		return nil, err
	}
	return s.maintenance.Status(ctx)
}

func (s *Server) erase(ctx context.Context, r *request) (any, error) {
	var order api.Erasure
	if err := r.into(&order, `{"reason": "a password leaked"}`); err != nil {
		return nil, err
	}
	// An erasure needs all views, and its caller should learn what it is waiting for.
	if err := s.views.Sync(projections.Impatient(ctx)); errors.As(err, new(projections.NotReadyError)) {
		return nil, err
	}
	return s.maintenance.Erase(ctx, r.path("jid"), order)
}

func (s *Server) redact(ctx context.Context, r *request) (any, error) {
	var order api.Redaction
	if err := r.into(&order, `{"reason": "a password leaked", "dry_run": true}`); err != nil {
		return nil, err
	}
	// The tree must vouch for what is archived.
	if err := s.views.Sync(projections.Impatient(ctx)); !order.DryRun && errors.As(err, new(projections.NotReadyError)) {
		return nil, err
	}
	return s.maintenance.Redact(ctx, order)
}

func (s *Server) beginBackup(ctx context.Context, _ *request) (any, error) {
	content, err := history.DescribeBackup(ctx, s.storage, s.views, s.signer, s.jids, s.tokens, s.log.Redaction())
	return api.File{Content: content}, err
}

func (s *Server) endBackup(r *request) (any, error) {
	if err := s.storage.NoteBackup(r.Context()); err != nil {
		return nil, err
	}
	return s.maintenance.Status(r.Context())
}

func (s *Server) getBackupFile(r *request) (any, error) {
	content, err := s.storage.BackupFile(r.Context(), r.path("kind")+"/"+r.path("name"))
	return api.File{Content: content}, err
}

func (s *Server) restore(ctx context.Context, r *request) (any, error) {
	body := r.body()
	defer drain(ctx, body)
	return history.Restore(ctx, s.storage, s.jids, s.restorer, body)
}

func (s *Server) repair(ctx context.Context, r *request) (any, error) {
	body := r.body()
	defer drain(ctx, body)
	return s.maintenance.Repair(ctx, body)
}

// drain reads the rest of a body: a sender that is cut off would miss the answer.
func drain(ctx context.Context, body io.Reader) {
	if ctx.Err() == nil {
		_, _ = io.Copy(io.Discard, body)
	}
}

func (s *Server) rebuild(ctx context.Context, _ *request) (any, error) {
	err := s.maintenance.Rebuild(ctx)
	return s.maintenance.ViewStatus(), err
}
