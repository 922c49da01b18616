package notify

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"jobledger/internal/api"
	"jobledger/internal/result"
)

// A message has its ID and Time from when it enters the outbox.
type message struct {
	ID   string    `json:"id,omitempty"`
	Type string    `json:"type"`
	Time time.Time `json:"time,omitzero"`
	Data data      `json:"data"`
	// Source is the event that its words come from, if any.
	Source source `json:"source,omitzero"`
}

// data is what a webhook gets under that key. Summary and Link are made from the rest, by [message.shown].
type data struct {
	Summary  string `json:"summary,omitempty"`
	State    string `json:"state"`
	Function string `json:"function"`
	Message  string `json:"message"`
	// Minions are sorted. Until the message is shown or stored, they are all that Count counts.
	Minions []string `json:"minions"`
	Count   int      `json:"count"`
	Link    string   `json:"link,omitempty"`
	// Cause is the same in the messages that open and resolve one.
	Cause    string   `json:"cause,omitempty"`
	SLS      string   `json:"sls,omitempty"`
	Name     string   `json:"name,omitempty"`
	Since    api.Time `json:"since,omitempty"`
	Flapping bool     `json:"flapping,omitempty"`
	// Various is true of the cause that stands for many errors of one state.
	Various bool `json:"various,omitempty"`
	// Unanswered are the minions that still had a resolved cause when they last answered.
	Unanswered []string `json:"unanswered,omitempty"`
	// Revision is that of the first run with a cause or a change. The others are of the runs before and after a cause.
	Revision       *result.Revision `json:"revision,omitempty"`
	PassedRevision *result.Revision `json:"last_passed_revision,omitempty"`
	FixedRevision  *result.Revision `json:"fixed_revision,omitempty"`
	JIDs           []string         `json:"jids,omitempty"`
	Jobs           int              `json:"jobs,omitempty"`
	Users          []string         `json:"users,omitempty"`
}

// listed is how many minions, jobs and users a message names.
const listed = 100

// add joins some ids to a sorted set.
func add(set *[]string, ids ...string) {
	for _, id := range ids {
		if at, found := slices.BinarySearch(*set, id); !found {
			*set = slices.Insert(*set, at, id)
		}
	}
}

func has(set []string, id string) bool {
	_, found := slices.BinarySearch(set, id)
	return found
}

func first(all []string, n int) []string { return append([]string{}, all[:min(len(all), n)]...) }

// sealed returns a message as the outbox keeps it. Alertmanager has an alert for each silent minion, so those stay whole.
func (m message) sealed(now time.Time) message {
	m.ID, m.Time = "msg_"+rand.Text(), now
	m.Data.Count, m.Data.Jobs = len(m.Data.Minions), len(m.Data.JIDs)
	m.Data.JIDs, m.Data.Users = first(m.Data.JIDs, listed), first(m.Data.Users, listed)
	if m.Type != minionSilent && m.Type != minionReturned {
		m.Data.Minions = first(m.Data.Minions, listed)
	}
	return m
}

// shown returns a message with its summary, and its link to the page.
func (m message) shown(pageURL string) message {
	m.Data.Summary = m.summary()
	if pageURL != "" {
		m.Data.Link = strings.TrimRight(pageURL, "/") + "/ui/" + m.page()
	}
	return m
}

func (m message) page() string {
	switch d := m.Data; m.Type {
	case causeOpened, causeResolved:
		if d.State == "" || strings.Contains(d.State, "<minion>") || d.State == result.Masked {
			return "causes"
		}
		return "state?" + url.Values{"id": {d.State}}.Encode()
	case jobFailed, jobIncomplete:
		return "job?" + url.Values{"jid": {d.JIDs[0]}}.Encode()
	case changeCorrective:
		return "changes?" + url.Values{"state": {d.State}, "corrective": {"true"}}.Encode()
	case minionSilent:
		return "minions?only=silent"
	case minionReturned:
		return "minions"
	}
	return "overview"
}

// summary returns one sentence for people.
func (m message) summary() string {
	d := m.Data
	minions := humanize.Comma(int64(d.Count)) + " minions"
	if d.Count == 1 {
		minions = d.Minions[0]
	}
	state := "A whole state run"
	if d.State != "" {
		state = fmt.Sprintf("%s (%s)", result.Truncate(d.State), result.Truncate(d.Function))
	}
	jobs := cmp.Or(d.Function, "A job")
	if d.Jobs > 1 {
		jobs = fmt.Sprintf("%s jobs of %s", humanize.Comma(int64(d.Jobs)), cmp.Or(d.Function, "an unknown function"))
	}
	switch m.Type {
	case causeOpened:
		if d.Flapping {
			return fmt.Sprintf("%s is flapping on %s. There will be no more messages until it stays fixed.", state, minions)
		}
		if d.Various {
			minions += " with various other errors"
		}
		return fmt.Sprintf("%s fails on %s%s.", state, minions, revisionText(" since revision ", d.Revision, d.PassedRevision))
	case causeResolved:
		if len(d.Unanswered) > 0 {
			return fmt.Sprintf("%s no longer has this error%s, except on minions that do not answer, such as %s.", state, revisionText(" as of revision ", d.FixedRevision, d.Revision), d.Unanswered[0])
		}
		return fmt.Sprintf("%s no longer has this error on %s%s.", state, minions, revisionText(" as of revision ", d.FixedRevision, d.Revision))
	case jobFailed:
		return fmt.Sprintf("%s failed on %s.", jobs, minions)
	case jobIncomplete:
		return fmt.Sprintf("%s got no answer from %s.", jobs, minions)
	case minionSilent:
		return fmt.Sprintf("%s %s gone silent.", minions, english.PluralWord(d.Count, "has", "have"))
	case minionReturned:
		return fmt.Sprintf("%s %s answering again.", minions, english.PluralWord(d.Count, "is", "are"))
	case changeCorrective:
		return fmt.Sprintf("%s undid a change that no run had made, on %s.", state, minions)
	case ledgerDamaged:
		return "The ledger is damaged. Run: ledger status"
	}
	return "This is a test of the ledger's notifications. Nothing is wrong."
}

func revisionText(intro string, r, beside *result.Revision) string {
	if r == nil {
		return ""
	}
	return intro + r.Beside(*cmp.Or(beside, &result.Revision{}))
}

func sample(now time.Time, pageURL string) message {
	d := data{State: "example", Function: "test.fail_without_changes", Message: "A sample from ledger notify test.", Minions: []string{"web01", "web02"}}
	return message{Type: notifyTest, Data: d}.sealed(now).shown(pageURL)
}
