package notify

import (
	"crypto/x509"
	"net/url"
	"slices"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// The types of message.
const (
	causeOpened      = "cause.opened"
	causeResolved    = "cause.resolved"
	jobFailed        = "job.failed"
	jobIncomplete    = "job.incomplete"
	minionSilent     = "minion.silent"
	minionReturned   = "minion.returned"
	changeCorrective = "change.corrective"
	ledgerDamaged    = "ledger.damaged"
	notifyTest       = "notify.test"
)

var (
	allEvents     = []string{causeOpened, causeResolved, jobFailed, jobIncomplete, minionSilent, minionReturned, changeCorrective, ledgerDamaged}
	defaultEvents = []string{causeOpened, causeResolved, minionSilent, minionReturned, ledgerDamaged}
	// beginningOf pairs the types that end something with those that begin it.
	beginningOf = map[string]string{causeResolved: causeOpened, minionReturned: minionSilent}
)

// The formats.
const webhook, slack, alertmanager = "webhook", "slack", "alertmanager"

// A Receiver is one item of the configuration's notify list.
type Receiver struct {
	Name, Format string
	Events       []string
	// These filters are globs. An empty one passes everything.
	Minions, Services, Functions, Users []string
	// GroupWait is how long a wave gathers. A cause flaps if it comes back twice, each time within FlapWait.
	GroupWait, FlapWait time.Duration

	// These stay out of logs and answers. Only url is always set.
	url         *url.URL
	secret      string
	signer      *webhooks.Webhook
	authorities *x509.CertPool
}

// address tells one URL from the next. It is too short to confirm a guess.
func (r Receiver) address() string { return keyOf(r.url.String())[:4] }

// wants reports whether the receiver takes any of some types. Alertmanager is told the end of all that it saw begin.
func (r Receiver) wants(types ...string) bool {
	return slices.ContainsFunc(types, func(t string) bool {
		return slices.Contains(r.Events, t) || r.Format == alertmanager && slices.Contains(r.Events, beginningOf[t])
	})
}
