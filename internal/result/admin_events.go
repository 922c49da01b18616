package result

import (
	"bytes"
	"slices"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/subjects"
)

// The payloads of the events that the ledger writes about itself. Those of the topology are its view's own.

// A Removal takes whole jobs out of the ledger.
type Removal struct {
	// Kind is [subjects.Erase] or [subjects.Expire].
	Kind   subjects.Kind `json:"-"`
	JIDs   []string      `json:"jids"`
	Reason string        `json:"reason"`
	// User is who says that they asked for it.
	User string `json:"user,omitempty"`
}

// Removal returns what an erasure or an expiry says. Any other payload names no JIDs.
func (p *Payload) Removal() Removal {
	if !p.Kind.Removes() {
		return Removal{}
	}
	jids, _ := texts(p.Data.Get("jids"))
	return Removal{p.Kind, jids, p.Reason, p.User}
}

// A TokenAction says that a token was created or revoked. Expires is in RFC 3339.
type TokenAction struct {
	Action  string `json:"action"`
	Expires string `json:"expires,omitempty"`
	ID      string `json:"id"`
	Minion  string `json:"minion,omitempty"`
	Name    string `json:"name"`
	Role    string `json:"role"`
	User    string `json:"user"`
	// Minions and NoResults are its scope.
	Minions   []string `json:"minions,omitempty"`
	NoResults bool     `json:"no_results,omitempty"`
}

// TokenAction returns what an event of the kind token says.
func (p *Payload) TokenAction() TokenAction {
	text := func(key string) string { return textAt(p.Data, key) }
	globs, _ := texts(p.Data.Get("minions"))
	return TokenAction{text("action"), text("expires"), text("id"), text("minion"), text("name"), text("role"), p.User, globs, msgpack.IsTrue(p.Data.Get("no_results"))}
}

// GapCauses are the ways in which a spool loses a record.
var GapCauses = []string{"dropped", "refused", "damaged"}

// MaxGapJobs is how many JIDs a gap may list.
const MaxGapJobs = 1000

// A Gap is what an event of the kind gap says of records that never reached the log.
type Gap struct {
	// Minion is set if they were lost on a minion, and not on the event's master.
	Minion string
	Cause  string
	Count  uint64
	// From and Until are when the first and the last occurred.
	From, Until time.Time
	// JIDs lists every job that has lost one, or is empty if those are not all known.
	JIDs []string
}

// Gap reports false if a field is missing or of another type.
func (p *Payload) Gap() (Gap, bool) {
	count := msgpack.Number(p.Data.Get("count"))
	jids, listed := texts(p.Data.Get("jids"))
	from, badFrom := time.Parse(time.RFC3339, textAt(p.Data, "from"))
	until, badUntil := time.Parse(time.RFC3339, textAt(p.Data, "until"))
	gap := Gap{textAt(p.Data, "minion"), textAt(p.Data, "cause"), uint64(count), from.UTC(), until.UTC(), jids}
	return gap, listed && badFrom == nil && badUntil == nil && count >= 1 && count < 1<<53 && float64(gap.Count) == count
}

// A Retirement takes minions out of lists, counts and alerts, until they return again.
type Retirement struct {
	Minions []string `json:"minions"`
	Reason  string   `json:"reason,omitempty"`
	// User is who says that they asked for it.
	User string `json:"user,omitempty"`
}

// Retirement returns what an event of the kind retire says. Any other payload names no minions.
func (p *Payload) Retirement() Retirement {
	if p.Kind != subjects.Retire {
		return Retirement{}
	}
	return Retirement{p.Minions(), p.Reason, p.User}
}

// A Redaction takes secrets out of earlier events. It is told in parts, and then once more as a whole.
type Redaction struct {
	Reason string `json:"reason"`
	User   string `json:"user,omitempty"`
	// A part has the sequences of some events in order, and the digest of what replaces each.
	Seqs    []uint64 `json:"seqs,omitempty"`
	Digests []byte   `json:"digests,omitempty"`
	// The whole is Done, and has replaced so many Events. It has applied a version of the default
	// Rules to all Through a sequence, or with none has removed one value.
	Done    bool   `json:"done,omitempty"`
	Events  int    `json:"events,omitempty"`
	Rules   int    `json:"rules,omitempty"`
	Through uint64 `json:"through,omitempty"`
}

// Redaction returns what an event of the kind redact says. Any other payload gives the zero value.
func (p *Payload) Redaction() (r Redaction) {
	if p.Kind != subjects.Redact || p.Data.Decode(&r) != nil {
		return Redaction{}
	}
	return r
}

// Lists reports whether it vouches for a digest in the place of an event.
func (r Redaction) Lists(seq uint64, digest [32]byte) bool {
	i, found := slices.BinarySearch(r.Seqs, seq)
	return found && bytes.HasPrefix(r.Digests[min(i*len(digest), len(r.Digests)):], digest[:])
}
