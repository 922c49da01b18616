package server

import "jobledger/internal/auth"

const (
	page         = " limit cursor"
	eventFilters = "jid minion user kind since until after through follow" + page
)

// anyone is the role of a route that needs no token.
const anyone auth.Role = ""

// routes lists each route, under the least role that may use it, with the query
// parameters that it takes.
func (s *Server) routes() map[auth.Role]map[string]handler {
	return map[auth.Role]map[string]handler{
		anyone: {
			"GET /healthz": s.handle(s.healthz, ""),
			"GET /readyz":  s.handle(s.readyz, ""),
		},
		auth.Minion: {
			"POST /v1/events":       s.handle(s.appendOne, ""),
			"POST /v1/events/batch": s.handle(s.appendBatch, ""),
			"POST /v1/gaps":         s.handle(s.appendGap, ""),
		},
		auth.Write: {
			"POST /v1/jids":           s.handle(s.newJIDs, "count"),
			"POST /v1/close-old-jobs": s.handle(s.closeOld, ""),
			"POST /v1/backlogs":       s.handle(s.reportBacklog, ""),
		},
		// A route belongs here only if [scope.Scope.Narrow] knows its document, and it reads through the views.
		auth.Scoped: {
			"GET /v1/events":               s.handle(s.listEvents, eventFilters),
			"GET /v1/events/{seq}":         s.handle(s.getEvent, ""),
			"GET /v1/watch":                s.handle(s.watch, "jid minion all after"),
			"GET /v1/jobs":                 s.handle(s.withPast(s.listJobs), "fun tgt user source minion service status metadata since until all at"+page),
			"GET /v1/jobs/{jid}":           s.handle(s.getJob, "minion verdict max_results at"),
			"GET /v1/jobs/{jid}/wait":      s.handle(s.waitJob, "timeout verdict max_results"),
			"GET /v1/jobs/{jid}/summary":   s.handle(s.getSummary, ""),
			"GET /v1/jobs/{jid}/outcomes":  s.handle(s.getOutcomes, "minion like at"),
			"GET /v1/jobs/{jid}/diff":      s.handle(s.cancelOnStop(s.diffJobs), "to minion"+page),
			"GET /v1/jobs/{jid}/targets":   s.handle(s.listJobTargets, "verdict"+page),
			"GET /v1/changes":              s.handle(s.withPast(s.listStateChanges), "name state sls minion since until corrective at"+page),
			"GET /v1/states":               s.handle(s.withPast(s.listStates), "only state sls minion at"+page),
			"GET /v1/states/{state}":       s.handle(s.withPast(s.getState), "minion at"+page),
			"GET /v1/search":               s.handle(s.cancelOnStop(s.search), "text minion fun since until at"+page),
			"GET /v1/trend":                s.handle(s.withPast(s.getTrend), "since until step at"),
			"GET /v1/minions":              s.handle(s.withPast(s.listMinions), "id from verdict silent_since retired runs at"+page),
			"GET /v1/minions/{id}":         s.handle(s.withPast(s.getMinion), "at"),
			"GET /v1/minions/{id}/history": s.handle(s.withPast(s.listHistory), "fun since until all at"+page),
			"GET /v1/causes":               s.handle(s.withPast(s.listCauses), "silent_since retired at"+page),
			"GET /v1/topology":             s.handle(s.withPast(s.getOverview), "at"),
			"GET /v1/topology/targets":     s.handle(s.getTargets, "name at"),
			"GET /v1/topology/pillar/{id}": s.handle(s.getPillar, "at"),
			"GET /v1/status":               s.handle(s.getStatus, "quick"),
			"GET /v1/position":             s.handle(s.getPosition, "at"),
			"GET /v1/checkpoint":           s.handle(s.cancelOnStop(s.getCheckpoint), "size"),
			"GET /v1/minion-ids":           s.handle(s.listMinionIDs, page),
		},
		auth.Read: {
			"GET /metrics":                        s.handle(s.getMetrics, ""),
			"GET /v1/topology/dump":               s.handle(s.getDump, "at"),
			"GET /v1/topology/rollout":            s.handle(s.getRollout, "command service reverse"),
			"GET /v1/topology/changes":            s.handle(s.listChanges, page),
			"GET /v1/topology/changes/{revision}": s.handle(s.getChange, ""),
			"POST /v1/topology/plan":              s.handle(s.cancelOnStop(s.plan), ""),
			"GET /v1/jobs/{jid}/proof":            s.handle(s.cancelOnStop(s.getProof), ""),
			"GET /v1/loads":                       s.handle(s.listLoads, "active_since except_fun"+page),
			"GET /v1/loads/{jid}":                 s.handle(s.getLoad, ""),
			"GET /v1/loads/{jid}/outline":         s.handle(s.getOutline, ""),
			"GET /v1/jobs/{jid}/returns":          s.handle(s.getReturns, ""),
			"GET /v1/returns/latest":              s.handle(s.listLatest, "fun"+page),
			"GET /v1/receivers":                   s.handle(s.listReceivers, page),
			"GET /v1/overdue":                     s.handle(s.listOverdue, "master"),
		},
		auth.Admin: {
			"POST /v1/views/rebuild":         s.handle(s.cancelOnStop(s.rebuild), ""),
			"POST /v1/topology/changes":      s.handle(s.cancelOnStop(s.change), ""),
			"POST /v1/topology/apply":        s.handle(s.cancelOnStop(s.apply), ""),
			"POST /v1/verify":                s.handle(s.cancelOnStop(s.verify), ""),
			"POST /v1/jobs/{jid}/erase":      s.handle(s.cancelOnStop(s.erase), ""),
			"POST /v1/redactions":            s.handle(s.cancelOnStop(s.redact), ""),
			"POST /v1/retirements":           s.handle(s.retire, ""),
			"POST /v1/archive":               s.handle(s.cancelOnStop(s.archive), ""),
			"POST /v1/backup":                s.handle(s.cancelOnStop(s.beginBackup), ""),
			"POST /v1/backup/done":           s.handle(s.endBackup, ""),
			"GET /v1/backup/{kind}/{name}":   s.handle(s.getBackupFile, ""),
			"POST /v1/restore":               s.handle(s.cancelOnStop(s.restore), ""),
			"POST /v1/repair":                s.handle(s.cancelOnStop(s.repair), ""),
			"POST /v1/receivers/{name}/test": s.handle(s.cancelOnStop(s.testReceiver), ""),
			"POST /v1/tokens":                s.handle(s.createToken, ""),
			"GET /v1/tokens":                 s.handle(s.listTokens, page),
			"POST /v1/tokens/{id}/revoke":    s.handle(s.revokeToken, ""),
		},
	}
}
