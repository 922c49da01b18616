package input_test

import (
	"testing"
	"time"

	"jobledger/internal/encoding/input"
)

func TestTime(t *testing.T) {
	now := time.Date(2026, 3, 1, 1, 30, 0, 0, time.FixedZone("EET", 2*3600))
	for text, want := range map[string]string{
		"now":                       "2026-02-28T23:30:00Z",
		"2h":                        "2026-02-28T21:30:00Z",
		"1d12h ago":                 "2026-02-27T11:30:00Z",
		"1w":                        "2026-02-21T23:30:00Z",
		"today":                     "2026-02-28T22:00:00Z",
		"Yesterday":                 "2026-02-27T22:00:00Z",
		"2026-01-31":                "2026-01-30T22:00:00Z",
		"2026-01-31 12:00":          "2026-01-31T10:00:00Z",
		"2026-01-31T12:00:00.5Z":    "2026-01-31T12:00:00.5Z",
		"2026-01-31 12:00:00-05:00": "2026-01-31T17:00:00Z",
		"2026-01-31 12:00:00 UTC":   "2026-01-31T12:00:00Z",
		"2026-01-31 12:00:00 EET":   "2026-01-31T10:00:00Z",
		"2026-01-31 12:00:00 +04":   "2026-01-31T08:00:00Z",
		"2026-01-31 12:00:00 PST":   "",
		"01/02/2026":                "",
		"-2h":                       "",
		"5":                         "",
		"":                          "",
	} {
		got, err := input.Time(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("%q: %s, %v", text, got, err)
		}
	}
}
