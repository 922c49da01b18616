package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/projections/job"
)

// A span is how far back a chart goes, in bars of a step.
type span struct {
	name, label  string
	length, step time.Duration
	tick         string // the layout of a time on the axis
}

const day = 24 * time.Hour

var spans = []span{
	{"1h", "Hour", time.Hour, time.Minute, "15:04"},
	{"1d", "Day", day, 30 * time.Minute, "15:04"},
	{"7d", "Week", 7 * day, 3 * time.Hour, "Mon 15:04"},
	{"30d", "Month", 30 * day, 12 * time.Hour, "Jan 2"},
}

// A chart stacks the verdicts of each period. Its measures are in percent.
type chart struct {
	Spans []choice
	Bars  []bar
	Ticks []tick
	// Top and Half label the scale.
	Top, Half int
	Totals    []share
}

type bar struct {
	X, Width    float64
	Label, Link string
	Parts       []part
}

type part struct {
	Verdict   job.Verdict
	Y, Height float64
}

type tick struct {
	X     float64
	Label string
}

func chartOf(req *request) (c chart, _ error) {
	chosen := slices.IndexFunc(spans, func(s span) bool { return s.name == cmp.Or(req.Param("span"), "1d") })
	if chosen < 0 {
		return c, api.Errorf(api.Invalid, "span must be 1h, 1d, 7d or 30d")
	}
	for i, s := range spans {
		c.Spans = append(c.Spans, choice{s.label, req.Here("span", s.name), i == chosen})
	}
	s := spans[chosen]
	// Periods start at round times of the server's zone.
	_, seconds := req.Now.Zone()
	offset := time.Duration(seconds) * time.Second
	since := req.Now.Add(offset).Truncate(s.step).Add(s.step - s.length - offset)
	trend, err := getAtMoment[api.Page[api.Period]](req, "/v1/trend", "since", stamp(since), "until", stamp(req.Now), "step", s.step.String())
	c.draw(req, s, trend.Items)
	return c, err
}

func (c *chart) draw(req *request, s span, periods []api.Period) {
	totals, most := map[job.Verdict]int{}, 0
	for _, p := range periods {
		sum := 0
		for verdict, n := range p.Verdicts {
			sum, totals[verdict] = sum+n, totals[verdict]+n
		}
		most = max(most, sum)
	}
	c.Totals, c.Top = sharesOf(totals), roundUp(most)
	c.Half = c.Top / 2
	width := 100 / float64(len(periods))
	for i, p := range periods {
		start := p.Start.Parse().Local()
		if every := len(periods) / 4; i%every == every/2 {
			c.Ticks = append(c.Ticks, tick{(float64(i) + 0.5) * width, start.Format(s.tick)})
		}
		b := bar{X: (float64(i) + 0.12) * width, Width: 0.76 * width, Link: req.Link("jobs", "since", stamp(start), "until", stamp(start.Add(s.step)))}
		var words []string
		y := 100.0
		for _, share := range sharesOf(p.Verdicts) {
			height := max(100*float64(share.N)/float64(c.Top), 1.2) // one failure among thousands still shows
			y -= height
			b.Parts, words = append(b.Parts, part{share.Verdict, y, height}), append(words, fmt.Sprint(number(share.N), " ", share.Verdict))
		}
		b.Label = start.Format("Mon Jan 2 15:04: ") + strings.Join(words, ", ")
		if words != nil {
			c.Bars = append(c.Bars, b)
		}
	}
}

// roundUp returns a round, even number that is at least n.
func roundUp(n int) int {
	unit := 2 * int(math.Pow10(max(int(math.Log10(float64(max(n, 1))/3)), 0)))
	return max((n+unit-1)/unit*unit, 2)
}
