package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

func TestStatesAndChanges(t *testing.T) {
	r := newRig(t)
	r.highstate()
	v := r.signedIn()
	v.get("states").says("states", "motd file.managed", "5 minions", "2 failing", "1 drifted")
	v.get("states?only=slow&id=MOT").says("states", "motd", "5 of 5", "13 ms")
	v.get("state?id=motd").says("instances", "m4 failed no space on m4", "m3 drifted", "m1 ok", "m2 changed")
	v.get("state?id=nosuch").is(http.StatusNotFound)
	v.get("changes").says("changes", "/etc/motd on m2", "by alice", "-old +new").lacks("changes", "m3")
	v.get("changes?corrective=true").says("none", "No changes match")
	v.get("job?jid=j1").says("targets", "m4,m5")
}

func TestOneBoxFindsAnything(t *testing.T) {
	r := newRig(t)
	r.highstate()
	r.answer("j2", "Web1.example.test", true, 0)
	v := r.signedIn()
	for typed, want := range map[string]string{
		" j1 ": "job?jid=j1", "M4": "minion?id=m4", "web1": "minion?id=Web1.example.test", "/etc/motd": "changes?name=%2Fetc%2Fmotd",
		"/etc/": "changes?name=%2Fetc%2F%2A", "/var": "search?text=%2Fvar", "No Space": "search?text=No+Space",
	} {
		if got := v.get("find?q=" + url.QueryEscape(typed)).is(http.StatusOK).address; got != want {
			t.Errorf("%q leads to %s", typed, got)
		}
	}
	v.get("search?text=No+Space").says("results", "state.apply on m5 in motd", "no space on m5", "on m4", "All is searched: 2 hits")
}

func TestADiffShowsWhatCannotBeSeen(t *testing.T) {
	r := newRig(t)
	r.answer("j", "m", stateRun("a", true, "", object{"diff": "@@ -1,5 +1,5 @@\n-\ufeffa\n-b\r\n-c \n-\td\n+a\n+b\n+c\n+    d\n+new\u200b\r\n e\r\n"}), 0)
	v := r.signedIn()
	for _, address := range []string{"changes", "job?jid=j"} {
		v.get(address).says("content", `-\ufeffa -b\r -c\x20 -\td +a +b +c + d +new\u200b e`)
	}
}

func TestFindingMinions(t *testing.T) {
	r := newRig(t)
	var ids []string
	for i := range 250 {
		ids = append(ids, fmt.Sprintf("Web%03d", i))
	}
	r.publish("j", "test.ping", append(ids, "db1", "db10")...)
	v := r.signedIn()
	v.get("job?jid=j&minion=wEb01").says("cells", "Web010", "Web019").lacks("cells", "Web020")
	v.get("minions?id=web&skip=200").says("content", "All 250", "Failing 0", "Web200", "Web249", "Previous page", "201–250 of 250").lacks("minions", "Web199")
	units := v.get("minion?id=db1").links("href")
	v.get(units[slices.IndexFunc(units, func(link string) bool { return strings.HasPrefix(link, "machines") })]).says("machines", "db1").lacks("machines", "db10")
}

func TestAPrintedTimeLeadsToItsEvent(t *testing.T) {
	r := newRig(t)
	v := r.signedIn()
	r.publish("j", "test.ping", "m")
	printed := regexp.MustCompile(`Started (\S+ \S+ \S+)`).FindStringSubmatch(v.get("job?jid=j").text("facts"))[1]
	v.get("job?jid=j&at="+url.QueryEscape(printed)).is(http.StatusOK).says("past", printed)
}

func TestAMomentBeforeAnImportSaysSo(t *testing.T) {
	r := newRig(t)
	old := record(subjects.Return, "old", "m", object{"fun": "test.ping", "return": true})
	old.Occurred = api.TimeOf(time.Now().Add(-48 * time.Hour))
	lt.Must(r.client.Append(t.Context(), old))
	v := r.signedIn()
	v.get("./?at=1d").says("late", "it got them later", "List those jobs")
	v.get("./?at=3d").lacks("content", "it got them later")
	v.get("./?at=2").lacks("content", "it got them later")
}
