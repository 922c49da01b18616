package job

import (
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
		for minute, t := range rowsUnder[totalsRow](rows, minutes, rowkey.Time(since)) {
			i := int(rowkey.ParseTime(minute).Sub(since) / length)
			if i >= len(periods) {
				break
			}
			for status, n := range t.jobs() {
				periods[i].Jobs[status] += n
			}
			for verdict, n := range t.Verdicts.public() {
				periods[i].Verdicts[verdict] += n
			}
		}
	})
	return periods, err
}
