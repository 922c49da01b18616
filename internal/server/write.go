package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/pack"
	"jobledger/internal/saltevents"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/subjects"
)

func (s *Server) newJIDs(r *request) (any, error) {
	count := r.number("count", 1, jid.MaxCount)
	if r.err != nil {
		return nil, r.err
	}
	if err := s.keeper.CheckRoom(); err != nil {
		return nil, err
	}
	jids, err := s.jids.NextN(r.Context(), count)
	s.metrics.jids.Add(float64(len(jids)))
	return api.JIDs{JIDs: jids}, err
}

func (s *Server) appendOne(r *request) (any, error) {
	doc, err := r.document()
	if err != nil {
		return nil, err
	}
	return s.append(r, doc)
}

// appendBatch goes on after a record that is refused, and stops when the log
// fails. The whole batch is then safe to send again.
func (s *Server) appendBatch(r *request) (any, error) {
	doc, err := r.document()
	if err != nil {
		return nil, err
	}
	list := pack.Get(doc, "records")
	if pack.KindOf(list) != pack.Array {
		return nil, invalid(`the body must be {"records": [...]}`)
	}
	var records [][]byte
	for record := range pack.Items(list) {
		if records = append(records, record); len(records) > api.MaxBatch {
			return nil, fmt.Errorf("%w: the batch is longer than the limit of %d records", ledger.ErrLimit, api.MaxBatch)
		}
	}
	receipts := make([]api.Receipt, len(records))
	for i, record := range records {
		if receipts[i], err = s.append(r, record); err == nil {
			continue
		}
		receipts[i].Error = api.ErrorOf(err)
		if !slices.Contains([]api.Kind{api.Invalid, api.Limit, api.Forbidden}, receipts[i].Error.Kind) {
			return nil, err
		}
	}
	return api.Receipts{Receipts: receipts}, nil
}

// append stores a record that has arrived whole, even if its writer has left.
func (s *Server) append(r *request, doc []byte) (api.Receipt, error) {
	var receipt ledger.Receipt
	began := time.Now()
	r.counted = true
	record, err := recordOf(doc)
	if errors.Is(err, errNotAJob) {
		return api.Receipt{Outcome: api.Ignored}, nil
	} else if err == nil {
		err = r.confine(&record)
	}
	if err == nil {
		receipt, err = s.log.Append(context.WithoutCancel(r.Context()), record)
		s.keeper.Appended(err)
	}
	if err != nil {
		s.metrics.refuse(err)
		return api.Receipt{}, err
	}
	s.metrics.accept(record.Kind, receipt.Outcome, time.Since(began))
	return api.Receipt{Seq: receipt.Seq, Outcome: receipt.Outcome}, nil
}

var errNotAJob = errors.New("the event is not about a job")

// recordOf reads an [api.Record] without copying its data. In place of kind,
// jid and minion, it may have the tag of an event from Salt's bus.
func recordOf(doc []byte) (ledger.Record, error) {
	r := ledger.Record{Origin: "api"}
	if pack.KindOf(doc) != pack.Map {
		return r, invalid("a record must be a map with kind, jid and data")
	}
	var occurred, tag string
	texts := map[string]*string{
		"kind": (*string)(&r.Kind), "jid": &r.JID, "minion": &r.Minion, "tag": &tag,
		"origin": &r.Origin, "master": &r.Master, "occurred": &occurred,
	}
	for key, value := range pack.Pairs(doc) {
		switch name := pack.Text(key); {
		case name != "data" && texts[name] == nil:
			return r, invalid("a record has no field %.40q; a payload's own fields go inside data", name)
		case pack.KindOf(value) == pack.Null:
		case name == "data":
			r.Data = value
		case !pack.IsText(value):
			return r, invalid("%s must be a string", name)
		default:
			*texts[name] = pack.Text(value)
		}
	}
	if occurred != "" {
		var err error
		if r.Occurred, err = time.Parse(time.RFC3339, occurred); err != nil {
			return r, invalid("occurred must be a time such as 2026-01-31T12:00:00Z")
		}
	}
	switch {
	case tag != "" && (r.Kind != "" || r.JID != "" || r.Minion != ""):
		return r, invalid("a record with a tag takes its kind, jid and minion from that: leave them out")
	case tag != "":
		return fromBus(tag, r)
	case r.Kind == "":
		return r, invalid("the record needs a kind, such as %q or %q", subjects.Publish, subjects.Return)
	}
	return r, nil
}

func fromBus(tag string, given ledger.Record) (ledger.Record, error) {
	if pack.KindOf(given.Data) != pack.Map {
		return given, invalid("the data must be a map")
	}
	r, ok := saltevents.Event{Tag: tag, Data: given.Data}.Record(given.Master)
	switch {
	case !ok:
		return r, errNotAJob
	case r.JID == "req":
		return r, invalid(`an event of the JID "req" needs a _stamp, which tells it from the others`)
	case !given.Occurred.IsZero():
		r.Occurred = given.Occurred
	}
	r.Origin = given.Origin
	return r, nil
}
