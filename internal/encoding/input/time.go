package input

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var days = regexp.MustCompile(`^(?:(\d{1,4})([dw])|(\d{1,2})(y))`)

const day = 24 * time.Hour

// A year has a leap year's days, so that what is kept for one is kept long enough.
var units = map[string]time.Duration{"d": day, "w": 7 * day, "y": 366 * day}

// FormatDuration is the inverse of [Duration].
func FormatDuration(d time.Duration) string {
	for _, unit := range []string{"y", "d"} {
		if d > 0 && d%units[unit] == 0 {
			return fmt.Sprint(int64(d/units[unit]), unit)
		}
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Duration is [time.ParseDuration] with days, weeks and years, and nothing negative.
func Duration(text string) (time.Duration, error) {
	var whole time.Duration
	rest := text
	if m := days.FindStringSubmatch(text); m != nil {
		n, _ := strconv.Atoi(m[1] + m[3])
		whole = time.Duration(n) * units[m[2]+m[4]]
		rest = "0h" + text[len(m[0]):]
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 || whole+d < 0 {
		return 0, fmt.Errorf("%q is not a duration: write 90s, 15m, 2h or 7d", text)
	}
	return whole + d, nil
}

// Time reads an age such as 2h, the words now, today and yesterday, a date, a
// date and time, or RFC 3339. A text without a zone is in now's.
func Time(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	year, month, date := now.Date()
	switch strings.ToLower(text) {
	case "now":
		return now, nil
	case "today":
		return time.Date(year, month, date, 0, 0, 0, 0, now.Location()), nil
	case "yesterday":
		return time.Date(year, month, date-1, 0, 0, 0, 0, now.Location()), nil
	}
	if age, err := Duration(strings.TrimSuffix(text, " ago")); err == nil {
		return now.Add(-age), nil
	}
	for _, layout := range []string{"", "T15:04", "T15:04:05", "T15:04Z07:00", "T15:04:05Z07:00"} {
		if t, err := time.ParseInLocation(time.DateOnly+layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	// As times are printed. Go would take an abbreviation that it does not know for UTC.
	if t, err := time.ParseInLocation(time.DateTime+" MST", text, now.Location()); err == nil && (t.Location() == now.Location() || t.Location() == time.UTC) {
		return t, nil
	} else if t, err := time.Parse(time.DateTime+" Z07", text); err == nil {
		return t, nil
	}
	return time.Time{}, fmt.Errorf("%q is not a time: write 2h, yesterday, 2026-01-31, '2026-01-31 12:00' or 2026-01-31T12:00:00Z", text)
}
