package demo

import (
	_ "embed" // for the fleet file
	"fmt"
	"path"
	"strings"
	"time"
)

//go:embed fleet.yaml
var services string

// A role is what some of the minions are for.
type role struct {
	name, service, program string
	count                  int
}

var roles = []role{
	{"api", "shop:api", "shop-api", 10}, {"cache", "shop:cache", "redis-server", 3}, {"db", "shop:db", "postgresql", 3},
	{"lb", "shop:edge", "haproxy", 2}, {"queue", "shop:queue", "rabbitmq-server", 3}, {"search", "shop:search", "opensearch", 3},
	{"web", "shop:storefront", "nginx", 14}, {"worker", "shop:worker", "shop-worker", 8}, {"build", "", "ci-runner", 2},
}

type minion struct {
	id string
	role
}

// matching returns the minions whose ids match a glob.
func matching(target string) (found []minion) {
	for _, r := range roles {
		for i := range r.count {
			m := minion{fmt.Sprintf("%s%02d", r.name, i+1), r}
			if m.among(target) {
				found = append(found, m)
			}
		}
	}
	return found
}

// fleetFile declares the minions that have a service.
func fleetFile() string {
	var file strings.Builder
	file.WriteString(services)
	for _, m := range matching("*") {
		if m.service != "" {
			fmt.Fprintf(&file, "  %s: {tags: {role: %s}}\n", m.id, m.name)
		}
	}
	return file.String()
}

// A trouble lasts from one age to another, counted back from the simulation's start.
// Without an end it goes on.
type trouble struct {
	minions, state string
	from, until    time.Duration
}

// silence takes the place of a state in the trouble of a minion that is down.
const silence = ""

var troubles = []trouble{
	{"queue*", "app-config", badCommit, 0},
	{locked, "app-packages", 150 * time.Minute, 0},
	{"db02", "log-directory", 5 * time.Hour, 0},
	{"api0[2-7]", "app-service", 17 * time.Hour, 15 * time.Hour},
	{"worker0[15]", "app-packages", 12 * time.Hour, 11 * time.Hour},
	{"build02", silence, 26 * time.Hour, 0},
	{"worker06", silence, 7 * time.Hour, 5 * time.Hour},
}

// badCommit is the age of a commit that breaks a template.
const badCommit = 3 * time.Hour

const (
	// Somebody keeps editing these by hand. The first are only ever tested, and Salt corrects the others.
	drifting, edited = "cache0[13]", "web0[35]"
	// These have a stale lock, a service that comes and goes, a command without a guard, and a mirror that gets slower.
	locked, flaky, restless, slowing = "web0[479]", "build01", "search*", "db*"
)

func (m minion) among(glob string) bool {
	ok, _ := path.Match(glob, m.id)
	return ok
}

func (s *Simulation) troubled(m minion, state string, at time.Time) bool {
	age := s.began.Sub(at)
	for _, t := range troubles {
		if m.among(t.minions) && t.state == state && age <= t.from && (t.until == 0 || age > t.until) {
			return true
		}
	}
	return false
}
