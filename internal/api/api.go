// Package api holds the documents of the HTTP API, which the server, its client
// and the command line's --json share. docs/openapi.yaml describes them.
package api

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/event"
	"jobledger/subjects"
)

// The media types of requests and responses.
const (
	JSON    = "application/json"
	Msgpack = "application/msgpack"
	// Parts is msgpack documents that add up to one. Each follows its length, and a length of 0 ends them.
	Parts  = "application/vnd.ledger.parts+msgpack"
	Tar    = "application/x-tar"
	Binary = "application/octet-stream"
	Stream = "text/event-stream"
)

// The limits of the API, beside those of the log.
const (
	MaxBatch = 1000   // records in a request
	MaxPage  = 10_000 // items in a response
	MaxWait  = 5 * time.Minute
	// MaxRequest leaves a record of the largest size room for its ids.
	MaxRequest = event.MaxData + 64<<10
	// MaxDepth allows for the levels that a document adds around an event's data.
	MaxDepth = event.MaxDepth + 16
)

// PathSegment escapes an id for a path. Dots too: "." and ".." are ids like any.
func PathSegment(id string) string { return strings.ReplaceAll(url.PathEscape(id), ".", "%2E") }

// A Time is RFC 3339 in UTC, to the microsecond, in JSON and msgpack alike.
type Time string

// TimeOf formats t. The zero time is empty.
func TimeOf(t time.Time) Time {
	if t.IsZero() {
		return ""
	}
	return Time(t.UTC().Format("2006-01-02T15:04:05.000000Z"))
}

// Parse is the inverse of [TimeOf].
func (t Time) Parse() time.Time {
	parsed, _ := time.Parse(time.RFC3339, string(t))
	return parsed
}

// A Page is part of a list. Next is the cursor of the rest, if there is more.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

// PageOf converts items to their documents.
func PageOf[From, To any](items []From, next string, convert func(From) To) Page[To] {
	return Page[To]{Items: List(items, convert), Next: next}
}

// List converts a list. The result is never nil, so it is never null in JSON.
func List[From, To any](items []From, convert func(From) To) []To {
	docs := make([]To, len(items))
	for i, item := range items {
		docs[i] = convert(item)
	}
	return docs
}

// JIDs is a list of JIDs: new ones, or imported jobs to close.
type JIDs struct {
	JIDs []string `json:"jids"`
}

// A Record is a [event.Record] on its way in.
type Record struct {
	Kind     subjects.Kind `json:"kind"`
	JID      string        `json:"jid"`
	Minion   string        `json:"minion,omitempty"`
	Occurred Time          `json:"occurred,omitempty"`
	Origin   string        `json:"origin,omitempty"`
	Master   string        `json:"master,omitempty"`
	Data     msgpack.Value `json:"data"`
}

// RecordOf returns the document of r.
func RecordOf(r event.Record) Record {
	return Record{Kind: r.Kind, JID: r.JID, Minion: r.Minion, Occurred: TimeOf(r.Occurred), Origin: r.Origin, Master: r.Master, Data: r.Data}
}

// Ignored is the outcome of an event from Salt's bus that is not about a job.
const Ignored event.Outcome = "ignored"

// A Batch is several records, appended in order and each by itself.
type Batch struct {
	Records []Record `json:"records"`
}

// A Receipt says what became of a record. In a batch it may hold an Error instead.
type Receipt struct {
	Seq     uint64        `json:"seq,omitempty"`
	Outcome event.Outcome `json:"outcome,omitempty"`
	Error   *Error        `json:"error,omitempty"`
	// Original is only for a master, which has sent it.
	Original *Original `json:"original,omitempty"`
}

// An Original is a result without the masks of the default rules, for Salt's own programs.
type Original struct {
	JID    string        `json:"jid"`
	Minion string        `json:"minion"`
	Return msgpack.Value `json:"return"`
}

// Receipts is the answer to a batch, in its order.
type Receipts struct {
	Receipts []Receipt `json:"receipts"`
}

// An Event is a [event.Event]. Time is when it occurred.
type Event struct {
	Seq        uint64        `json:"seq"`
	ID         string        `json:"id"`
	Time       Time          `json:"time"`
	Recorded   Time          `json:"recorded"`
	Subject    string        `json:"subject"`
	Kind       subjects.Kind `json:"kind,omitempty"`
	JID        string        `json:"jid,omitempty"`
	Minion     string        `json:"minion,omitempty"`
	Origin     string        `json:"origin,omitempty"`
	Master     string        `json:"master,omitempty"`
	Token      string        `json:"token,omitempty"`
	Direct     bool          `json:"direct,omitempty"`
	Redacted   []string      `json:"redacted,omitempty"`
	Unreadable string        `json:"unreadable,omitempty"`
	Lost       bool          `json:"lost,omitempty"`
	RemovedBy  uint64        `json:"removed_by,omitempty"`
	RedactedBy uint64        `json:"redacted_by,omitempty"`
	Data       msgpack.Value `json:"data"`
}

// EventOf returns the document of e.
func EventOf(e event.Event) Event {
	return Event{
		Seq: e.Seq, ID: e.ID, Time: cmp.Or(TimeOf(e.Occurred), TimeOf(e.Recorded)), Recorded: TimeOf(e.Recorded), Subject: e.Subject,
		Kind: e.Kind, JID: e.JID, Minion: e.Minion, Origin: e.Origin, Master: e.Master, Token: e.Token,
		Direct: e.Direct, Redacted: e.Redacted, Unreadable: e.Unreadable, Lost: e.Lost, RemovedBy: e.RemovedBy, RedactedBy: e.RedactedBy, Data: e.Data,
	}
}

// Views says how far the views have come. Position is that of the slowest.
type Views struct {
	Position uint64 `json:"position"`
	SetAside uint64 `json:"set_aside"`
	Each     []View `json:"each"`
}

// A View is [jobledger/projections.ViewStatus].
type View struct {
	Name     string `json:"name"`
	Version  int    `json:"version"`
	Position uint64 `json:"position"`
	StandIn  int    `json:"stand_in,omitempty"`
	Ready    bool   `json:"ready"`
}

// A Load is what a job asked, as it was written.
type Load struct {
	Load    msgpack.Value `json:"load"`
	Minions []string      `json:"minions,omitempty"`
}

// An Outline is the part of a load that Salt's lists show.
type Outline struct {
	JID  string        `json:"jid"`
	Load msgpack.Value `json:"load"`
	End  Time          `json:"end,omitempty"`
}

// Returns holds each minion's return, retcode, success and out, as written.
type Returns struct {
	Returns msgpack.Sorted[string, msgpack.Value] `json:"returns"`
	// Trimmed lists the minions of whose return the ledger has only a trimmed copy.
	Trimmed []string `json:"trimmed,omitempty"`
	// Masked lists those from whose result secrets were taken, and JustMasked those
	// of them whose master may not have its [Original] yet.
	Masked     []string `json:"masked,omitempty"`
	JustMasked []string `json:"just_masked,omitempty"`
	// Damage says what the answer may lack.
	Damage []string `json:"damage,omitempty"`
}

// Health is the answer of /healthz and /readyz.
type Health struct {
	Status string `json:"status"`
	Views  []View `json:"views,omitempty"`
}
