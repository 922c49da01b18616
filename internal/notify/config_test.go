package notify

import (
	"fmt"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
)

func TestConfigurationErrorsHaveTheirLine(t *testing.T) {
	t.Parallel()
	const start = "notify:\n  - name: ops\n    url: https://example.org/hunter2\n    "
	for text, want := range map[string]string{
		"notify: https://example.org/hunter2":                   "line 1: notify must be a list",
		"notify:\n  - https://example.org/hunter2":              "line 2: a receiver needs keys",
		"notify:\n  - name: ops":                                "line 2: this receiver has no url",
		"notify:\n  - url: http://a":                            "line 2: this receiver has no name",
		"notify:\n  - {name: 'a.b', url: http://a}":             "line 2: name must be",
		"notify:\n  - name: a\n    url: example.org/hunter2":    "line 3: url must be a whole address",
		"notify:\n  - name: a\n    url: http://a:99999":         "line 3: url has a port",
		"notify:\n  - name: a\n    url: [hunter2]":              "line 3: url needs one value",
		start + "event:\n      - x":                             `line 4: a receiver has no setting "event"`,
		start + "https://example.org/hunter2: x":                "line 4: a receiver has no setting of that name",
		start + "format: teams":                                 "line 4: format must be webhook, slack or alertmanager",
		start + "events:\n      - job.failed\n      - job.fail": `line 6: events has no event "job.fail"; there are cause.opened,`,
		start + "events: []":                                    "line 4: events is empty",
		start + "minions: ['']":                                 "line 4: minions must list",
		start + "minions: [[a]]":                                "line 4: minions must list",
		start + "group-wait: 30":                                "line 4: group-wait must be a duration",
		start + "group-wait: 1s\n    group_wait: 2s":            "line 5: group-wait is given twice",
		start + "secret-file: whsec_hunter2":                    "line 4: secret-file cannot be read (no such file",
		start + "secret-file: " + file(t, "hunter2!"):           "line 4: secret-file must hold whsec_",
		start + "secret-file: " + file(t, "whsec_AA=="):         "line 4: secret-file must hold whsec_",
		start + "secret-file: " + file(t, secret[6:]):           "line 4: secret-file must hold whsec_",
		start + "secret-file: " + file(t, ""):                   "line 4: secret-file must hold whsec_",
		start + "secret-file: x\n    format: slack":             "line 4: secret-file has no use",
		start + "ca-file: " + file(t, "hunter2"):                "line 4: ca-file holds no certificate",
		start + "\n  - {name: ops, url: http://b}":              "line 5: there is already a receiver",
	} {
		if _, err := read(text); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot %v, want %s", text, err, want)
		}
	}

	all := lt.Must(read("notify:\n  - &a {name: a, url: 'http://a/am/', format: alertmanager, group_wait: 1d}\n  - {<<: *a, name: b, url: 'http://b/api/v2/alerts'}"))
	if got := fmt.Sprint(all[0].url, all[1].url, all[1].GroupWait, all[1].Events); got != "http://a/am/api/v2/alerts http://b/api/v2/alerts 24h0m0s [cause.opened cause.resolved minion.silent minion.returned ledger.damaged]" {
		t.Error(got)
	}
	for _, none := range []string{"", "notify:", "notify: []"} {
		if all := lt.Must(read(none)); all != nil {
			t.Errorf("%q: %v", none, all)
		}
	}
}
