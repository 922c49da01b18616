package terminal

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"jobledger/internal/api"
)

// Receivers prints a table of receivers, and below it their errors and warnings in full.
func (s *Screen) Receivers(all []api.Receiver) {
	columns := []column{{title: "NAME"}, {title: "FORMAT", spare: 2}, {title: "STATE"}, {title: "BACKLOG"}, {title: "SENT", spare: 1}, {title: "DROPPED"}, {title: "LAST SUCCESS"}}
	rows := make([][]string, len(all))
	for i, r := range all {
		rows[i] = []string{r.Name, r.Format, stateOf(r), strconv.Itoa(r.Backlog), fmt.Sprint(r.Sent), fmt.Sprint(r.Dropped), s.lastSuccess(r)}
		if s.csv {
			rows[i] = append(rows[i][:6], string(r.LastSuccess), string(r.LastFailure), r.LastError, string(r.NextAttempt), r.Warning)
		}
	}
	if s.csv {
		s.table(append(columns, titled("LAST FAILURE", "LAST ERROR", "NEXT ATTEMPT", "WARNING")...), rows)
		return
	}
	s.table(columns, rows)
	for _, r := range all {
		for _, note := range s.notesOn(r) {
			s.Linef("%s: %s", Safe(r.Name), note)
		}
	}
}

func stateOf(r api.Receiver) string {
	switch {
	case r.Failing:
		return "failing"
	case r.Warning != "":
		return "warning"
	}
	return "ok"
}

func (s *Screen) lastSuccess(r api.Receiver) string { return cmp.Or(s.clock(r.LastSuccess), "never") }

func (s *Screen) notesOn(r api.Receiver) (notes []string) {
	if r.LastError != "" {
		notes = append(notes, s.paint(map[bool]string{true: "failed"}[r.Failing], "last error at "+s.clock(r.LastFailure)+": "+Safe(r.LastError)))
	}
	if r.NextAttempt != "" {
		notes = append(notes, "next attempt at "+s.clock(r.NextAttempt))
	}
	if r.Warning != "" {
		notes = append(notes, s.paint("drifted", Safe(r.Warning)))
	}
	return notes
}

// TestDelivery prints what a receiver has answered to a sample.
func (s *Screen) TestDelivery(d api.TestDelivery) {
	if d.Status != 0 {
		s.Linef("%s answered %d %s in %.0f ms.", Safe(d.Name), d.Status, http.StatusText(d.Status), d.Millis)
	}
	if d.Delivered && d.Answer != "" {
		s.Linef("%s", Safe(d.Answer))
	}
}
