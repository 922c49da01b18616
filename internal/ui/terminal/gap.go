package terminal

import (
	"fmt"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/result"
)

// Gap says what a gap means for a job. The text is not yet safe.
func Gap(g api.Gap, clock func(api.Time) string) string {
	if g.Certain {
		return gapFacts(g, clock) + "; this job lacks at least one"
	}
	return gapFacts(g, clock) + "; this job may lack some"
}

func gapFacts(g api.Gap, clock func(api.Time) string) string {
	host, when := "master "+g.Master, "at "+clock(g.From)
	if g.Minion != "" {
		host = "minion " + g.Minion
	}
	if clock(g.From) != clock(g.Until) {
		when = "from " + clock(g.From) + " to " + clock(g.Until)
	}
	why := map[string]string{"dropped": "dropped by its spool", "refused": "refused by the ledger", "damaged": "damaged in its spool"}[g.Cause]
	return fmt.Sprintf("%s lost %s %s (%s)", host, count(int(g.Count), "record"), when, why)
}

func gapGist(master string, g result.Gap) string {
	doc := api.Gap{Master: master, Minion: g.Minion, Cause: g.Cause, Count: g.Count, From: api.TimeOf(g.From), Until: api.TimeOf(g.Until)}
	return gapFacts(doc, func(t api.Time) string { return t.Parse().UTC().Format(time.RFC3339) })
}
