// Package jid parses job ids and allocates new ones.
//
// A JID has Salt's format: 20 digits, the time in UTC to the microsecond. The
// rest of the ledger also accepts any other string as a job's id.
package jid

import (
	"time"

	"jobledger/internal/result"
)

// Format returns the JID of the microsecond that holds t.
func Format(t time.Time) string { return result.FormatJID(t) }

// Parse returns the time in a JID. A suffix after an underscore, as Salt's
// unique_jid adds, is allowed and ignored.
func Parse(jid string) (time.Time, error) { return result.ParseJID(jid) }
