package job

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// maxPeriods bounds a trend.
const maxPeriods = 1000

// minuteKey returns the row that counts a job, or "" if none does.
func minuteKey(n jobRow) string {
	if !n.Known || n.Lookup {
		return ""
	}
	return minutes + rowkey.Time(n.Time.Truncate(time.Minute))
}

// A Period counts the jobs that began in it, look-ups aside, and their minions.
type Period struct {
	Start    time.Time
	Jobs     map[Status]int
	Verdicts map[Verdict]int
}

// Trend returns the periods of a length in whole minutes, from the minute of since
// to the one that holds until. It costs as much as there are minutes with jobs.
func Trend(ctx context.Context, store *projections.Store, since, until time.Time, length time.Duration) (periods []Period, err error) {
	since = since.Truncate(time.Minute).UTC()
	if length <= 0 || length%time.Minute != 0 || until.Before(since) || until.Sub(since)/length >= maxPeriods {
		return nil, fmt.Errorf("%w: a trend runs forward, in at most %d steps of whole minutes", ledger.ErrInvalid, maxPeriods)
	}
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		periods = make([]Period, until.Sub(since)/length+1)
		for i := range periods {
			periods[i] = Period{Start: since.Add(time.Duration(i) * length), Jobs: map[Status]int{}, Verdicts: Counts{}}
		}
		end := since.Add(time.Duration(len(periods)) * length)
		add := func(at time.Time, t totalsRow) {
			p := periods[at.Sub(since)/length]
			for status, n := range t.jobs() {
				p.Jobs[status] += n
			}
			for verdict, n := range t.Verdicts.public() {
				p.Verdicts[verdict] += n
			}
		}
		if rows.Only() != nil {
			countSeen(ctx, rows, Query{Since: since, Until: end}, func(at time.Time, n jobRow) {
				var t totalsRow
				t.add(n, 1)
				add(at, t)
			})
			return
		}
		for minute, t := range rowsUnder[totalsRow](rows, minutes, rowkey.Time(since)) {
			if !rowkey.ParseTime(minute).Before(end) {
				break
			}
			add(rowkey.ParseTime(minute), t)
		}
	})
	return periods, cmp.Or(err, ctx.Err())
}
