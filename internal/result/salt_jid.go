package result

import (
	"fmt"
	"strings"
	"time"
)

const (
	jidDigits = 20
	jidLayout = "20060102150405.000000"
)

// FormatJID returns the JID of the microsecond that holds t.
func FormatJID(t time.Time) string {
	return strings.Replace(t.UTC().Format(jidLayout), ".", "", 1)
}

// ParseJID returns the time in a JID. A suffix after an underscore, as Salt's
// unique_jid adds, is allowed and ignored.
func ParseJID(jid string) (time.Time, error) {
	stamp, _, _ := strings.Cut(jid, "_")
	if t, ok := plainTime(stamp); ok {
		return t, nil
	} else if len(stamp) != jidDigits || strings.Trim(stamp, "0123456789") != "" {
		return time.Time{}, fmt.Errorf("JID %q does not have %d digits", jid, jidDigits)
	}
	t, err := time.Parse(jidLayout, stamp[:14]+"."+stamp[14:])
	if err != nil {
		return time.Time{}, fmt.Errorf("JID %q is not a time: %w", jid, err)
	}
	return t, nil
}

// plainTime reads the digits of nearly every JID, ten times as fast as [time.Parse].
func plainTime(stamp string) (t time.Time, ok bool) {
	if len(stamp) != jidDigits {
		return t, false
	}
	var pairs [jidDigits / 2]int
	for i := range pairs {
		tens, ones := stamp[2*i]-'0', stamp[2*i+1]-'0'
		if tens > 9 || ones > 9 {
			return t, false
		}
		pairs[i] = int(10*tens + ones)
	}
	month, day, hour, minute, second := pairs[2], pairs[3], pairs[4], pairs[5], pairs[6]
	t = time.Date(100*pairs[0]+pairs[1], time.Month(month), day, hour, minute, second, 1e7*pairs[7]+1e5*pairs[8]+1e3*pairs[9], time.UTC)
	return t, 1 <= month && month <= 12 && hour < 24 && minute < 60 && second < 60 && t.Day() == day
}
