package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/event"
	"jobledger/ledger"
	"jobledger/subjects"
)

func (s *Server) newJIDs(r *request) (any, error) {
	if err := s.maintenance.CheckRoom(); err != nil {
		return nil, err
	}
	jids, err := s.jids.NextN(r.Context(), r.params.count)
	s.metrics.jids.Add(float64(len(jids)))
	return api.JIDs{JIDs: jids}, err
}

func (s *Server) appendOne(r *request) (any, error) {
	doc, err := r.document()
	if err != nil {
		return nil, err
	}
	receipts, err := s.append(r, doc)
	if err != nil {
		return nil, err
	} else if refusal := receipts[0].Error; refusal != nil {
		return nil, refusal
	}
	return receipts[0], nil
}

// appendBatch goes on after a record that is refused, and stops when the log
// fails. The whole batch is then safe to send again.
func (s *Server) appendBatch(r *request) (any, error) {
	doc, err := r.document()
	if err != nil {
		return nil, err
	}
	list := msgpack.Get(doc, "records")
	if msgpack.KindOf(list) != msgpack.Array {
		return nil, invalid(`the body must be {"records": [...]}`)
	} else if msgpack.Len(list) > api.MaxBatch {
		return nil, fmt.Errorf("%w: the batch is longer than the limit of %d records", ledger.ErrLimit, api.MaxBatch)
	}
	receipts, err := s.append(r, slices.Collect(msgpack.Items(list))...)
	return api.Receipts{Receipts: receipts}, err
}

// append stores records that have arrived whole, even if their writer has left. One
// that is refused has the reason in its receipt.
func (s *Server) append(r *request, docs ...[]byte) ([]api.Receipt, error) {
	began, receipts := time.Now(), make([]api.Receipt, len(docs))
	r.counted = true
	end := s.feeds.share.beginWrite()
	defer end()
	refuse := func(i int, err error) {
		s.metrics.refuse(err)
		receipts[i].Error = api.ErrorOf(err)
	}
	var records []ledger.Record
	var places []int
	for i, doc := range docs {
		record, err := recordOf(doc)
		if err == nil {
			err = r.restrictToMinion(&record)
		}
		switch {
		case errors.Is(err, errNotAJob):
			receipts[i].Outcome = api.Ignored
		case err != nil:
			refuse(i, err)
		default:
			records, places = append(records, record), append(places, i)
		}
	}
	for len(records) > 0 {
		stored, err := s.log.AppendAll(context.WithoutCancel(r.Context()), records)
		s.maintenance.Appended(err)
		for i, receipt := range stored {
			s.metrics.accept(records[i].Kind, receipt.Outcome, time.Since(began)/time.Duration(len(stored)))
			receipts[places[i]] = api.Receipt{Seq: receipt.Seq, Outcome: receipt.Outcome}
			if len(docs) == 1 && ofMaster(records[i]) {
				receipts[places[i]].Original = s.originalOf(r.Context(), records[i], receipt)
			}
		}
		if err == nil {
			break
		}
		refuse(places[len(stored)], err)
		if !errors.Is(err, ledger.ErrInvalid) && !errors.Is(err, ledger.ErrLimit) {
			return nil, err
		}
		records, places = records[len(stored)+1:], places[len(stored)+1:]
	}
	return receipts, nil
}

// ofMaster reports whether the extension on a master has written a record.
func ofMaster(r ledger.Record) bool { return r.Origin == "salt" || r.Origin == "salt:bus" }

// originalOf returns nil if it cannot tell: the record is stored, and its master can do with the masked result.
func (s *Server) originalOf(ctx context.Context, r ledger.Record, stored ledger.Receipt) *api.Original {
	if value, _ := s.log.ForSalt(ctx, r, stored); value != nil && r.Kind == subjects.Return {
		return &api.Original{JID: r.JID, Minion: r.Minion, Return: value}
	}
	return nil
}

var errNotAJob = errors.New("the event is not about a job")

// recordOf reads an [api.Record] without copying its data. In place of kind,
// jid and minion, it may have the tag of an event from Salt's bus.
func recordOf(doc []byte) (ledger.Record, error) {
	r := ledger.Record{Origin: "api"}
	if msgpack.KindOf(doc) != msgpack.Map {
		return r, invalid("a record must be a map with kind, jid and data")
	}
	var occurred, tag string
	texts := map[string]*string{
		"kind": (*string)(&r.Kind), "jid": &r.JID, "minion": &r.Minion, "tag": &tag,
		"origin": &r.Origin, "master": &r.Master, "occurred": &occurred,
	}
	for key, value := range msgpack.Pairs(doc) {
		switch name := msgpack.Text(key); {
		case name != "data" && texts[name] == nil:
			return r, invalid("a record has no field %.40q; a payload's own fields go inside data", name)
		case msgpack.KindOf(value) == msgpack.Null:
		case name == "data":
			r.Data = value
		case !msgpack.IsText(value):
			return r, invalid("%s must be a string", name)
		default:
			*texts[name] = msgpack.Text(value)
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
	if msgpack.KindOf(given.Data) != msgpack.Map {
		return given, invalid("the data must be a map")
	}
	r, ok := event.FromBus(tag, given.Data, given.Master)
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
