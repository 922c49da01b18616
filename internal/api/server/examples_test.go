package server

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
)

func TestTheExamplesAndTheManualNameRealMetrics(t *testing.T) {
	t.Parallel()
	js := lt.NewCluster(t).JS[0] // some metrics are of replicas
	lt.Open(t, js, 3)
	f := setupOn(t, js)
	f.call(200, "GET /v1/jobs")
	f.call(200, gap("1", `"master":"top"`))
	f.call(200, `POST /v1/backlogs {"master":"top","records":1}`)
	scraped := f.call(200, "GET /metrics")
	read := func(name string) string { return string(lt.Must(os.ReadFile("../../../docs/" + name))) }
	if !json.Valid([]byte(read("examples/dashboard.json"))) {
		t.Error("the dashboard is not JSON")
	}
	selector := regexp.MustCompile(`\b((?:ledger|process)_[a-z_]+)(?:\{([^}]*)\})?`)
	for _, name := range []string{"examples/dashboard.json", "examples/alerts.yaml"} {
		found := selector.FindAllStringSubmatch(strings.ReplaceAll(read(name), `\"`, `"`), -1)
		if len(found) < 10 {
			t.Errorf("%s names only %q", name, found)
		}
		for _, m := range found {
			if !regexp.MustCompile(`(?m)^` + m[1] + `[ {]`).MatchString(scraped) {
				t.Errorf("%s: there is no %s", name, m[1])
			}
			for _, label := range regexp.MustCompile(`\w+="\w+"`).FindAllString(m[2], -1) {
				if !regexp.MustCompile(`(?m)^` + m[1] + `\{.*` + label).MatchString(scraped) {
					t.Errorf("%s: %s never has %s", name, m[1], label)
				}
			}
		}
	}
	for _, m := range regexp.MustCompile(`# TYPE (ledger_\w+)`).FindAllStringSubmatch(scraped, -1) {
		if !strings.Contains(read("reference/metrics.md"), "`"+m[1]+"`") {
			t.Errorf("metrics.md lacks %s", m[1])
		}
	}
}
