package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"jobledger/internal/auth"
)

// gap is a request that tells of records lost from 10:00 to 10:10, unless more says otherwise.
func gap(id, more string) string {
	fields := map[string]string{"cause": `"dropped"`, "count": "3", "from": `"2020-01-01T10:00:00Z"`, "until": `"2020-01-01T10:10:00Z"`}
	for name, value := range fields {
		if !strings.Contains(more, `"`+name+`"`) {
			more += fmt.Sprintf(",%q:%s", name, value)
		}
	}
	return fmt.Sprintf(`POST /v1/gaps {"id":%q,%s}`, id, more)
}

// unanswered publishes a job to a and b, and gives up on both a quarter of an hour later.
func (f fixture) unanswered(jid, master string, at time.Time) {
	f.Helper()
	for i, kind := range []string{"publish", "missing"} {
		f.call(200, fmt.Sprintf(`POST /v1/events {"kind":%q,"jid":%q,"master":%q,"occurred":%q,"data":{"fun":"state.apply","reason":"silent","minions":["a","b"]}}`,
			kind, jid, master, at.Add(time.Duration(i)*15*time.Minute).Format(time.RFC3339Nano)))
	}
}

func (f fixture) expectNoGap(request string) {
	f.Helper()
	if got := f.call(200, request); strings.Contains(got, `"gap`) {
		f.Errorf("%s has a gap: %s", request, got)
	}
}

var ten = time.Date(2020, 1, 1, 10, 0, 0, 0, time.UTC)

const inGap = `"verdict":"missing","reason":"silent; its return may be among the records that master top lost","gap":true`

func TestAGapShowsOnTheJobsThatItNames(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.unanswered("J", "top", ten)
	f.unanswered("spared", "top", ten)
	told := gap("1", `"master":"top","jids":["J","gone"]`)
	f.expect(200, told, `{"seq":5,"outcome":"stored"}`)
	f.expect(200, told, `{"seq":5,"outcome":"duplicate"}`)

	listed := `"gaps":[{"seq":5,"master":"top","cause":"dropped","count":3,"from":"2020-01-01T10:00:00.000000Z","until":"2020-01-01T10:10:00.000000Z","certain":true}]`
	for _, route := range []string{"J", "J/wait", "J/outcomes", "J?at=5", "J/outcomes?at=5"} {
		f.expect(200, "GET /v1/jobs/"+route, listed, inGap)
	}
	for _, route := range []string{"spared", "spared/outcomes", "J?at=4", "J/outcomes?at=4"} {
		f.expectNoGap("GET /v1/jobs/" + route)
	}
	f.expect(200, "GET /v1/minions/a/history", inGap)
	f.expect(200, "GET /v1/minions/a", inGap)
	f.expect(404, "GET /v1/jobs/gone", "master top lost records of it: see event 5")
	f.expect(404, "GET /v1/jobs/gone/outcomes", "master top lost records of it")

	// A return that comes by another way is judged as ever.
	f.call(200, `POST /v1/events {"kind":"return","jid":"J","minion":"a","data":{"return":true}}`)
	if got := f.call(200, "GET /v1/jobs/J?minion=a"); strings.Contains(got, `"gap":`) || !strings.Contains(got, listed) {
		t.Errorf("after a return: %s", got)
	}

	// The gap counts once, though the archive has taken its subject out of the stream.
	f.call(200, "POST /v1/archive")
	f.call(200, told)
	f.call(200, `POST /v1/jobs/spared/erase {"reason":"r"}`)
	f.expect(200, "POST /v1/verify {}", `"ok":true`)
	f.expect(200, "GET /v1/jobs/J", listed)
	f.expect(200, "GET /metrics", `ledger_spool_lost_records_total{cause="dropped",master="top"} 3`+"\n")
}

func TestAGapWithoutJobsGoesByItsPeriod(t *testing.T) {
	t.Parallel()
	f := setup(t)
	for jid, minutes := range map[string]time.Duration{"given-up": -20, "running": -5, "within": 5, "later": 11} {
		f.unanswered(jid, "top", ten.Add(minutes*time.Minute))
	}
	f.unanswered("elsewhere", "edge", ten)
	f.call(200, `POST /v1/events {"kind":"return","jid":"20200101100500000000","minion":"a","occurred":"2020-01-01T10:30:00Z","data":{"return":true}}`)
	f.call(200, gap("1", `"master":"top"`))
	for _, jid := range []string{"running", "within"} {
		f.expect(200, "GET /v1/jobs/"+jid, inGap, `"certain":false`)
	}
	f.expect(200, "GET /v1/jobs/20200101100500000000", `"published":false`, `"certain":false`)
	for _, jid := range []string{"given-up", "later", "elsewhere"} {
		f.expectNoGap("GET /v1/jobs/" + jid)
	}

	f.call(200, gap("2", `"master":"top","until":"2099-01-01T00:00:00Z"`))
	f.unanswered("new", "top", time.Now())
	f.expectNoGap("GET /v1/jobs/new")

	// So many long JIDs fit no message.
	f.call(200, gap("3", `"master":"edge","jids":[`+strings.Repeat(`"`+strings.Repeat("x", 1024)+`",`, 999)+`"elsewhere"]`))
	f.expect(200, "GET /v1/jobs/elsewhere", `"gap":true`)
}

func TestAMinionTellsOnlyOfItsOwnGaps(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.unanswered("J", "top", ten)
	secret := "Bearer " + f.secret(auth.Token{Role: auth.Minion, Minion: "a"})
	for whose, want := range map[string]int{`"minion":"a"`: 200, `"minion":"b"`: 403, `"master":"top"`: 403, `"minion":"a","master":"top"`: 400} {
		if got, body := f.as(secret, gap(whose, whose+`,"jids":["J"]`)); got != want {
			t.Errorf("%s: got %d %s", whose, got, body)
		}
	}
	f.expect(200, "GET /v1/jobs/J", `that minion a lost","gap":true`, `"b":{"verdict":"missing","reason":"silent","return"`)
	f.expect(200, "GET /metrics", `ledger_spool_lost_records_total{cause="dropped",master=""} 3`)
}

func TestBadGapsAndBacklogs(t *testing.T) {
	t.Parallel()
	f := setup(t)
	for _, wrong := range []string{`"count":0`, `"count":1.5`, `"cause":"rain"`, `"from":"noon"`, `"until":"2019-01-01T00:00:00Z"`, `"jids":"J"`, `"jids":[1]`, `"jids":[""]`} {
		f.call(400, gap("1", `"master":"top",`+wrong))
	}
	f.expect(400, gap("", `"master":"top"`), "id is empty")
	f.expect(400, gap("1", `"count":1`), "either the master or the minion")
	f.call(413, gap("1", `"master":"top","jids":[`+strings.Repeat(`"J",`, 1000)+`"J"]`))
	f.expect(400, `POST /v1/events {"kind":"gap","master":"top","data":{}}`, "only the ledger itself")
	f.call(400, `POST /v1/backlogs {"records":1}`)
	f.call(400, `POST /v1/backlogs {"master":"top","records":-1}`)
	f.expect(200, "GET /v1/events", `"items":[]`)
}

func TestABacklogIsExportedWhileItsMasterReports(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.call(200, `POST /v1/backlogs {"master":"top","records":9}`)
	f.call(200, `POST /v1/backlogs {"master":"top","records":2,"bytes":8192,"max_bytes":16384}`)
	if code, body := f.as("Bearer "+f.secret(auth.Token{Role: auth.Write}), `POST /v1/backlogs {"master":{"$bytes":"/w=="}}`); code != 200 {
		t.Errorf("an id that is not UTF-8: %d %s", code, body)
	}
	f.expect(200, "GET /metrics", `ledger_spool_backlog_records{master="top"} 2`, `ledger_spool_backlog_bytes{master="top"} 8192`,
		`ledger_spool_max_bytes{master="top"} 16384`, `ledger_spool_backlog_records{master="\\xff"} 0`)
	f.spools.backlogs["top"] = reportedBacklog{f.spools.backlogs["top"].Backlog, time.Now().Add(-backlogLife - time.Second)}
	if got := f.call(200, "GET /metrics"); strings.Contains(got, `master="top"`) {
		t.Errorf("an old report stays: %s", got)
	}
}
