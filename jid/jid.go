// Package jid parses job ids and allocates new ones.
//
// A JID has Salt's format: 20 digits, the time in UTC to the microsecond. The
// rest of the ledger also accepts any other string as a job's id.
package jid

import (
	"fmt"
	"strings"
	"time"
)

const (
	digits = 20
	layout = "20060102150405.000000"
)

// Format returns the JID of the microsecond that holds t.
func Format(t time.Time) string {
	return strings.Replace(t.UTC().Format(layout), ".", "", 1)
}

// Parse returns the time in a JID. A suffix after an underscore, as Salt's
// unique_jid adds, is allowed and ignored.
func Parse(jid string) (time.Time, error) {
	stamp, _, _ := strings.Cut(jid, "_")
	if len(stamp) != digits || strings.Trim(stamp, "0123456789") != "" {
		return time.Time{}, fmt.Errorf("JID %q does not have %d digits", jid, digits)
	}
	t, err := time.Parse(layout, stamp[:14]+"."+stamp[14:])
	if err != nil {
		return time.Time{}, fmt.Errorf("JID %q is not a time: %w", jid, err)
	}
	return t, nil
}
