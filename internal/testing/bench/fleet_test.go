//go:build linux

package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/subjects"
)

// A fleet makes up jobs whose returns differ as a real fleet's do.
type fleet struct {
	*rand.Rand
	clock time.Time // of the last JID
}

func newFleet() *fleet { return &fleet{Rand: rand.New(rand.NewPCG(1, 2))} }

// A job is as Salt hands it to a job cache.
type madeJob struct {
	JID     string         `json:"jid"`
	Load    ledger.Value   `json:"load"`
	Minions []string       `json:"minions"`
	Returns []ledger.Value `json:"returns"`
}

// A kind is a function, and how a minion answers it.
type kind struct {
	name, fun string
	args      []string
	answer    func(f *fleet, minion int) (result ledger.Value, retcode int)
}

var (
	small    = kind{"300 B", "cmd.run", []string{"uptime; df -i /"}, (*fleet).output}
	stateRun = kind{"30 KB", "state.apply", []string{}, func(f *fleet, minion int) (ledger.Value, int) { return f.states(minion, false) }}
	quietRun = kind{"30 KB", "state.apply", []string{}, func(f *fleet, minion int) (ledger.Value, int) { return f.states(minion, true) }}

	roles = []string{"web", "db", "cache", "queue", "mail", "build", "proxy", "search", "auth", "batch", "store"}
	words = []string{
		"nginx", "postgres", "redis", "haproxy", "chrony", "rsyslog", "sshd", "sudoers", "limits", "sysctl", "logrotate", "cron", "exporter",
		"backup", "certs", "firewall", "resolver", "motd", "journald", "audit", "docker", "kernel", "ldap", "postfix", "varnish", "worker",
		"billing", "catalog", "checkout", "gateway", "indexer", "invoice", "mailer", "metrics", "orders", "portal", "reports", "session",
	}
)

func minionID(n int) string { return fmt.Sprintf("%s%05d.example.com", roles[n%len(roles)], n) }

// object encodes keys and values, which alternate, in their order.
func object(entries ...any) ledger.Value {
	encoded := make([][]byte, len(entries))
	for i, entry := range entries {
		switch v := entry.(type) {
		case string:
			encoded[i] = msgpack.FromText(v)
		case ledger.Value:
			encoded[i] = v
		default:
			encoded[i] = lt.Must(msgpack.Marshal(v))
		}
	}
	return msgpack.MapOf(encoded...)
}

// job returns a job of so many minions, from a first one on.
func (f *fleet) job(k kind, first, minions int) madeJob {
	f.clock = f.clock.Add(time.Microsecond)
	if time.Now().After(f.clock) {
		f.clock = time.Now()
	}
	j, user := madeJob{JID: jid.Format(f.clock)}, []string{"root", "sudo_ops", "deploy"}[f.IntN(3)]
	j.Load = object("cmd", "publish", "tgt", roles[first%len(roles)]+"*", "fun", k.fun, "arg", k.args, "tgt_type", "glob", "ret", "", "jid", j.JID,
		"user", user, "kwargs", object("show_timeout", true, "delimiter", ":", "metadata", object("ticket", fmt.Sprint("OPS-", f.IntN(100)))))
	for n := first; n < first+minions; n++ {
		result, retcode := k.answer(f, n)
		entries := []any{
			"cmd", "_return", "id", minionID(n), "success", retcode == 0, "return", result, "retcode", retcode, "jid", j.JID,
			"fun", k.fun, "fun_args", k.args, "user", user, "_stamp", time.Now().UTC().Format("2006-01-02T15:04:05.000000"),
		}
		if k.fun == stateRun.fun {
			entries = append(entries, "out", "highstate")
		}
		j.Minions, j.Returns = append(j.Minions, minionID(n)), append(j.Returns, object(entries...))
	}
	return j
}

// records returns the job as the ledger takes it.
func (j madeJob) records() []api.Record {
	records := []api.Record{{Kind: subjects.Publish, JID: j.JID, Data: msgpack.Set(j.Load, "minions", lt.Must(msgpack.Marshal(j.Minions)))}}
	for i, data := range j.Returns {
		records = append(records, api.Record{Kind: subjects.Return, JID: j.JID, Minion: j.Minions[i], Data: data})
	}
	return records
}

func (f *fleet) output(int) (ledger.Value, int) {
	text := fmt.Sprintf("%02d:%02d:%02d up %d days, %d users, load average: %.2f, %.2f, %.2f\n/dev/vda1 %d %d %d%% /",
		f.IntN(24), f.IntN(60), f.IntN(60), f.IntN(900), f.IntN(4), f.ExpFloat64(), f.ExpFloat64(), f.ExpFloat64(), f.IntN(1e7), f.IntN(1e6), f.IntN(100))
	if f.IntN(1000) == 0 {
		return msgpack.FromText(text + "\ndf: /srv: Stale file handle"), 1
	}
	return msgpack.FromText(text), 0
}

// states returns a run of the states of a minion's role. Each has its own times. One
// in ten names its host, and unless the run is quiet, one in twenty changes something and one run in thirty fails.
func (f *fleet) states(minion int, quiet bool) (_ ledger.Value, retcode int) {
	const count = 107
	role, id := rand.New(rand.NewPCG(uint64(minion%len(roles)), 0)), minionID(minion)
	at, failing := time.Now().Add(time.Duration(f.Int64N(int64(time.Minute)))), f.IntN(30*count)
	if quiet {
		failing = count
	}
	var run []any
	for i := range count {
		sls, part := words[role.IntN(len(words))], words[role.IntN(len(words))]
		name, host := fmt.Sprintf("%s-%s%d", sls, part, i), part
		if role.IntN(10) == 0 {
			host = id
		}
		var module, function, comment string
		subject, changes, changed := fmt.Sprintf("/etc/%s/conf.d/%s.conf", sls, host), object(), !quiet && f.IntN(20) == 0 || i == failing
		module, function = "file", "managed"
		switch role.IntN(6) {
		case 0:
			function, subject = "directory", fmt.Sprintf("/srv/%s/%s", sls, host)
			comment = "The directory " + subject + " is in the correct state"
			if changed {
				comment, changes = "", object(subject, object("directory", "new"))
			}
		case 1:
			module, function, subject = "cmd", "run", fmt.Sprintf("/usr/local/bin/%s-reload --%s", sls, part)
			comment = "State was not run because none of the onchanges reqs changed"
			if changed {
				comment = fmt.Sprintf("Command %q run", subject)
				changes = object("pid", f.IntN(1<<22), "retcode", 0, "stdout", fmt.Sprintf("reloaded %d units in %.3fs", f.IntN(50), f.Float64()), "stderr", "")
			}
		default:
			comment = "File " + subject + " is in the correct state"
			if changed {
				comment = "File " + subject + " updated"
				changes = object("diff", fmt.Sprintf("--- \n+++ \n@@ -%d,5 +%[1]d,5 @@\n server {\n-    listen %d;\n+    listen %d;\n-    etag %016x;\n+    etag %016x;\n     server_name %s;\n }\n",
					f.IntN(200), f.IntN(1<<16), f.IntN(1<<16), f.Uint64(), f.Uint64(), id))
			}
		}
		if i == failing {
			comment, retcode = fmt.Sprintf("Unable to manage %s: [Errno 28] No space left on device", subject), 2
		}
		duration := math.Round(f.ExpFloat64()*20_000) / 1000
		run = append(run, fmt.Sprintf("%s_|-%s_|-%s_|-%s", module, name, subject, function), object(
			"changes", changes, "comment", comment, "name", subject, "result", i != failing, "__sls__", sls, "__run_num__", i,
			"start_time", at.Format("15:04:05.000000"), "duration", duration, "__id__", name))
		at = at.Add(time.Duration((duration + f.Float64()) * float64(time.Millisecond)))
	}
	return object(run...), retcode
}
