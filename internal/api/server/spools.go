package server

import (
	"context"
	"fmt"

	"jobledger/internal/api"
	"jobledger/internal/auth"
	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
	"jobledger/subjects"
)

// These routes take what Salt's hosts say of their spools.

func (s *Server) appendGap(r *request) (any, error) {
	doc, err := r.document()
	if err != nil {
		return nil, err
	} else if msgpack.KindOf(doc) != msgpack.Map {
		return nil, invalid("a gap must be a map with id, master, cause, count, from and until")
	}
	record := ledger.Record{
		Origin: "api", Master: msgpack.Text(msgpack.Get(doc, "master")),
		Data: msgpack.Only(doc, "minion", "cause", "count", "from", "until", "jids"),
	}
	if r.caller.Role == auth.Minion && msgpack.Text(msgpack.Get(doc, "minion")) != r.caller.Minion {
		return nil, r.forbid("tells only of the gaps of %q", r.caller.Minion)
	}
	receipt, err := s.log.AppendGap(context.WithoutCancel(r.Context()), msgpack.Text(msgpack.Get(doc, "id")), record)
	s.maintenance.Appended(err)
	return api.Receipt{Seq: receipt.Seq, Outcome: receipt.Outcome}, err
}

// reportBacklog writes nothing to the log, so it works while that is full.
func (s *Server) reportBacklog(r *request) (any, error) {
	const example = `{"master": "salt", "records": 2, "bytes": 8192, "max_bytes": 1073741824}`
	var backlog api.Backlog
	if err := r.into(&backlog, example); err != nil {
		return nil, err
	}
	switch {
	case backlog.Master == "" || min(backlog.Records, backlog.Bytes, backlog.MaxBytes) < 0:
		return nil, invalid("the body must be such as %s", example)
	case len(backlog.Master) > subjects.MaxID:
		return nil, fmt.Errorf("%w: the master id has %d bytes and the limit is %d", ledger.ErrLimit, len(backlog.Master), subjects.MaxID)
	}
	return backlog, s.spools.report(backlog)
}
