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
	if len(stamp) != jidDigits || strings.Trim(stamp, "0123456789") != "" {
		return time.Time{}, fmt.Errorf("JID %q does not have %d digits", jid, jidDigits)
	}
	t, err := time.Parse(jidLayout, stamp[:14]+"."+stamp[14:])
	if err != nil {
		return time.Time{}, fmt.Errorf("JID %q is not a time: %w", jid, err)
	}
	return t, nil
}
