package maintenance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"jobledger/internal/encoding/input"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/states"
	"jobledger/subjects"
)

// expiryInterval is a tenth of the shortest rule, and at most an hour: each run
// that finds something ends a segment. It is 0 if nothing expires.
func (m *Maintainer) expiryInterval() (interval time.Duration) {
	for _, rule := range m.Retention {
		if every := min(max(rule.Keep/10, tick), time.Hour); rule.Keep > 0 && (interval == 0 || every < interval) {
			interval = every
		}
	}
	return interval
}

// expireAtOnce bounds the jobs that one pass over the segments removes. [job.Expired] gives fewer if they are wide.
const expireAtOnce = 20_000

// expirer times on the monotonic clock how long the log has been quiet, so that an
// idle ledger is not taken for one whose clock has jumped.
func (m *Maintainer) expirer() func(context.Context) error {
	var head uint64
	since := time.Now()
	return func(ctx context.Context) error {
		now, position := time.Now(), m.Views.Status().Position
		// The quiet before a jump says nothing for the clock after it.
		if jump := now.Round(0).Sub(since) - now.Sub(since); position != head || jump > time.Hour {
			head, since = position, now
		}
		return m.expire(ctx, now, now.Sub(since))
	}
}

func (m *Maintainer) expire(ctx context.Context, now time.Time, quiet time.Duration) error {
	m.removing.Lock()
	defer m.removing.Unlock()
	for i, rule := range m.Retention {
		until, err := m.Views.Ago(ctx, rule.Keep, now, quiet)
		if err == nil {
			err = m.expirePages(ctx, i, until.Add(rule.Keep), projections.Page{Limit: expireAtOnce})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// expirePages removes the jobs of a page and of all later ones, the oldest first. In the order of the
// pages it would take quadratic time: the views look for what is left from the newest end, and would
// pass all rows that they have just deleted.
func (m *Maintainer) expirePages(ctx context.Context, rule int, now time.Time, page projections.Page) error {
	jids, older, err := job.Expired(ctx, m.Views, m.Retention, rule, now, page)
	if err == nil && older != "" {
		if err := m.expirePages(ctx, rule, now, projections.Page{Limit: page.Limit, Cursor: older}); err != nil {
			return err
		}
		jids, _, err = job.Expired(ctx, m.Views, m.Retention, rule, now, page) // so only one page is held at a time
	}
	if err != nil {
		return err
	}
	slices.Reverse(jids)
	return m.remove(ctx, m.Retention[rule], jids)
}

func (m *Maintainer) remove(ctx context.Context, rule job.RetentionRule, jids []string) (err error) {
	which := "jobs"
	if rule.Unchanged {
		which = "unchanged runs"
		jids, err = states.Repeats(ctx, m.Views, jids)
	}
	if err != nil || len(jids) == 0 {
		return err
	}
	reason := fmt.Sprintf("%s of %s are kept for %s", which, rule.Fun, input.FormatDuration(rule.Keep))
	_, err = m.Log.Remove(ctx, ledger.Removal{Kind: subjects.Expire, JIDs: jids, Reason: reason})
	if err == nil {
		m.Logger.Info("jobs expired", "count", len(jids), "reason", reason)
	}
	return err
}
