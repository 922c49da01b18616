package job

import (
	"jobledger/internal/inside"
	"jobledger/internal/report"
)

// Inside has the queries of this module's page, metrics, retention and Salt routes.
// Nobody else can call it, and it is no part of the API.
func Inside(inside.Key) insider { return insider{} } //nolint:revive // unexported, so that it promises nothing

type insider struct{}

type (
	roll    = report.Roll[Job, Outcome]
	group   = report.Group[Outcome]
	checkup = report.Checkup[Run]
	period  = report.Period[Status, Verdict]
)
