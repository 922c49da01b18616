package demo

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"time"
)

type object = map[string]any

// A state is one of those that each minion runs. In its texts, % stands for the
// minion's program.
type state struct {
	id, function, name, sls string
	millis                  float64
	// needs is the state that must pass first, and failure what this one says if it does not.
	needs, failure string
}

var highstate = []state{
	{id: "timezone", function: "timezone.system", name: "Etc/UTC", sls: "base", millis: 40},
	{id: "base-packages", function: "pkg.installed", name: "base-packages", sls: "base", millis: 620},
	{id: "sshd-config", function: "file.managed", name: "/etc/ssh/sshd_config", sls: "base.ssh", millis: 28},
	{id: "sshd", function: "service.running", name: "ssh", sls: "base.ssh", millis: 55},
	{id: "deploy-user", function: "user.present", name: "deploy", sls: "base.users", millis: 17},
	{id: "swappiness", function: "sysctl.present", name: "vm.swappiness", sls: "base", millis: 9},
	{id: "node-exporter", function: "service.running", name: "prometheus-node-exporter", sls: "monitoring", millis: 48, failure: "Service prometheus-node-exporter has been enabled, and is dead"},
	{id: "log-directory", function: "file.directory", name: "/var/log/%", sls: "app", millis: 4, failure: "[Errno 28] No space left on device: '/var/log/%'"},
	{id: "app-packages", function: "pkg.installed", name: "%", sls: "app", millis: 1450, failure: "Problem encountered installing package(s): E: Could not get lock /var/lib/dpkg/lock-frontend"},
	{id: "app-config", function: "file.managed", name: "/etc/%/main.conf", sls: "app", millis: 95, failure: "Unable to manage file: Jinja variable 'dict object' has no attribute 'cluster_name'"},
	{id: "app-service", function: "service.running", name: "%", sls: "app", millis: 310, needs: "app-packages", failure: "Service % failed to start: address already in use"},
	{id: "logrotate", function: "file.managed", name: "/etc/logrotate.d/%", sls: "app", millis: 12},
	{id: "warm-up", function: "cmd.run", name: "/usr/local/bin/warm-up", sls: "app", millis: 30},
}

const (
	sshDiff    = "--- \n+++ \n@@ -31,5 +31,5 @@\n LoginGraceTime 30\n-PermitRootLogin yes\n+PermitRootLogin no\n StrictModes yes\n MaxAuthTries 3\n"
	configDiff = "--- \n+++ \n@@ -1,6 +1,6 @@\n # Managed by Salt\n-release = 2.%d\n+release = 2.%d\n listen = 0.0.0.0:8080\n workers = 8\n timeout = 30s\n"
)

// stateRun returns a minion's result of a job that runs states, and its retcode.
func (s *Simulation) stateRun(j job, m minion, at time.Time) (run object, retcode int) {
	run, failed := object{}, map[string]bool{}
	for i, st := range highstate {
		if st.id == "app-packages" && m.among(slowing) {
			st.millis *= min(max(6-s.began.Sub(at).Hours()/3, 1), 6)
		}
		fill := strings.NewReplacer("%", m.program).Replace
		fields := object{
			"name": fill(st.name), "result": true, "comment": fill(st.name) + " is in the correct state", "changes": object{},
			"__id__": st.id, "__sls__": st.sls, "__run_num__": i, "start_time": at.Format("15:04:05.000000"),
			"duration": math.Round(1000*st.millis*math.Exp(s.random.NormFloat64()/8)) / 1000,
		}
		var change object
		switch {
		case failed[st.needs]:
			change = object{"result": false, "comment": "One or more requisite failed: app." + st.needs, "duration": 0.01}
		case s.troubled(m, st.id, at) && !j.test, st.id == "node-exporter" && m.among(flaky) && s.random.IntN(2) == 0:
			change = object{"result": false, "comment": fill(st.failure)}
		case st.id == "sshd-config" && m.among(drifting) && j.test:
			change = object{"result": nil, "comment": "The file " + st.name + " is set to be changed", "changes": object{"diff": sshDiff}}
		case st.id == "sshd-config" && m.among(edited) && s.random.IntN(15) == 0:
			change = object{"comment": "File " + st.name + " updated", "changes": object{"diff": sshDiff}}
		case st.id == "warm-up" && m.among(restless):
			change = object{"comment": `Command "` + st.name + `" run`, "changes": object{"pid": 1000 + s.random.IntN(30_000), "retcode": 0, "stdout": "12 indices are warm", "stderr": ""}}
		case st.id == "app-config" && j.release > 0:
			change = object{"comment": "File " + fill(st.name) + " updated", "changes": object{"diff": fmt.Sprintf(configDiff, j.release-1, j.release)}}
		case st.id == "app-service" && j.release > 0:
			change = object{"comment": "Service restarted", "changes": object{m.program: true}}
		case st.id == "base-packages" && j.release > 0 && j.release%4 == 0:
			change = object{"comment": "1 targeted package was updated", "changes": object{"openssl": object{"old": fmt.Sprint("3.0.", j.release/4+8), "new": fmt.Sprint("3.0.", j.release/4+9)}}}
		}
		maps.Copy(fields, change)
		if fields["result"] == false {
			failed[st.id], retcode = true, 2
		}
		module, function, _ := strings.Cut(st.function, ".")
		run[strings.Join([]string{module, st.id, fill(st.name), function}, "_|-")] = fields
	}
	return run, retcode
}

// answer returns a minion's result of any job, and its retcode.
func (s *Simulation) answer(j job, m minion, at time.Time) (result any, retcode int) {
	switch j.fun {
	case "state.apply":
		return s.stateRun(j, m, at)
	case "cmd.run":
		if s.troubled(m, "log-directory", at) {
			return "/var/log is 100% full", 1
		}
		return "/var/log has room", 0
	case "pkg.version":
		return []string{"3.0.15", "3.0.15", "3.0.14"}[len(m.id)%3], 0
	}
	return true, 0
}
