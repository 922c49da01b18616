package notify

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections/topology"
	"jobledger/subjects"
)

func TestFilters(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"minions: ['web*', nobody]": "web1,web2", "services: db": "db1", "services: ['c:d*']": "db1",
		"users: 'al*, carol'": "db1,web1,web2", "functions: [state.apply]": "db1,web1,web2",
		"minions: 'web[1,3],db?'": "db1,web1", "minions: 'G@os:Debian'": "", "users: bob": "", "functions: cmd.*": "", "services: [db], minions: ['web*']": "", "services: dv": "", "events: [minion.silent]": "",
	} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			_, _, err := topology.NewWriter(r.Log, r.Views).Update(t.Context(), topology.Change{User: "alice"}, func(fleet *topology.Topology) error {
				lt.Check(fleet.AddMachine("db1"))
				lt.Check(fleet.AddService("s", "c:db"))
				lt.Must(fleet.AddUnit("s", "u"))
				return fleet.AssignUnit("s", "u", "db1")
			})
			lt.Check(err)
			r.start(strings.Replace(settings, "cmd.*", "'cmd.*'", 1))
			r.atOnce(func() {
				r.add(subjects.Publish, "j00001", "", `{"fun":"state.apply","user":"alice"}`)
				r.apply("nginx", "down", "db1", "web1", "web2")
			})
			if want != "" {
				r.expect("cause.opened nginx " + want)
			}
			r.settle()
			mistake := map[string]string{"services: dv": `no service in the topology matches "dv"`, "minions: 'G@os:Debian'": "no minion matches"}[settings]
			if warning := r.n.List()[0].Warning; !strings.HasPrefix(warning, mistake) || mistake == "" && warning != "" {
				t.Error(warning)
			}
		})
	}
}

func TestJobs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("events: [job.failed, job.incomplete], minions: ['web*']")
	const failure = `{"fun":"cmd.run","retcode":1,"return":"no such file"}`
	r.add(subjects.Publish, "one", "", `{"fun":"cmd.run","user":"alice","minions":["web1","web2","web3"]}`)
	r.add(subjects.Return, "one", "web1", failure)
	r.add(subjects.Return, "one", "web2", `{"fun":"cmd.run","return":""}`)
	r.settle()
	r.add(subjects.Missing, "one", "", `{"minions":["web3"]}`)
	r.contains(string(r.expect("job.failed cmd.run web1")[0].Body), `"jids":["one"]`, `"users":["alice"]`, "/ui/job?jid=one", "retcode 1")
	r.add(subjects.Return, "one", "web3", failure)

	// For this receiver, a job that failed only on other minions is incomplete. Salt's probes are no jobs.
	for jid, fun := range map[string]string{"two": "pkg.upgrade", "probe": "saltutil.find_job"} {
		r.add(subjects.Publish, jid, "", fmt.Sprintf(`{"fun":%q,"minions":["db1","web1"]}`, fun))
		r.add(subjects.Return, jid, "db1", `{"retcode":1,"return":"locked"}`)
		r.add(subjects.Missing, jid, "", `{"minions":["web1"],"reason":"silent"}`)
	}
	r.expect("job.incomplete pkg.upgrade web1")

	r.atOnce(func() {
		for i := range 3 {
			r.add(subjects.Return, r.nextJID(), fmt.Sprint("web", i), failure)
		}
	})
	r.contains(r.expect("job.failed cmd.run web0,web1,web2")[0].Data.Summary, "3 jobs of cmd.run failed on 3 minions.")
	r.settle()
}

func TestCorrectiveChanges(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("events: change.corrective")
	change := func(commit string) {
		jid := r.nextJID()
		for _, minion := range []string{"a", "b"} {
			r.add(subjects.Return, jid, minion, strings.Replace(run("motd", "", commit), `"changes":{}`, `"changes":{"diff":"-by hand"}`, 1))
		}
	}
	r.atOnce(func() {
		change("first")
		change("second")
		change("second")
	})
	r.contains(string(r.expect("change.corrective motd a,b")[0].Body), `"jids":["j00003"]`, "/ui/changes?corrective=true")
	r.settle()
}

func TestSilence(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ping := func(ago time.Duration, minions ...string) {
		jid, at := r.nextJID(), time.Now().Add(-ago)
		for _, minion := range minions {
			lt.Must(r.Log.Append(t.Context(), ledger.Record{Kind: subjects.Return, JID: jid, Minion: minion, Occurred: at, Data: lt.JSON(`{"fun":"test.ping","return":true}`)}))
		}
	}
	ping(2*time.Hour, "gone")
	ping(30*time.Minute, "a", "b", "c", "late", "retired")
	ping(30*time.Minute, "erased")
	r.start("group-wait: 1m")
	r.stop()
	w, began := &watcher{Notifier: r.n, Receiver: r.Receivers[0]}, time.Now()
	lt.Check(w.load(t.Context()))
	listen := func(minutes time.Duration) {
		w.listening = pace{}
		lt.Check(w.listen(t.Context(), began.Add(minutes*time.Minute)))
	}
	// A server that has just started blames nobody, and a wave leaves out those that answer meanwhile.
	w.began = began.Add(35 * time.Minute)
	listen(36)
	listen(38)
	ping(0, "late")
	listen(39)
	listen(41)
	ping(0, "a", "b", "gone")
	lt.Must(r.Log.Retire(t.Context(), ledger.Retirement{Minions: []string{"retired"}}))
	lt.Must(r.Log.Remove(t.Context(), ledger.Removal{Kind: subjects.Erase, JIDs: []string{"j00003"}, Reason: "asked for"}))
	listen(42)
	listen(43)
	listen(45)
	lt.Check(w.commit(t.Context()))
	r.start("minions: [nobody]")
	if n := r.expect("minion.silent a,b,c", "minion.returned a,b")[0]; n.Data.Count != 5 || n.Data.Message != "no answer in 1h" {
		t.Errorf("%s", n.Body)
	}
	r.settle()
}

func TestSilenceByTheClock(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.SilentAfter = 2 * time.Second
	r.start("")
	r.apply("nginx", "", "a")
	r.expect("minion.silent a")
	r.stop()
	r.SilentAfter = time.Hour
	r.apply("nginx", "", "a")
	r.resume()
	r.expect("minion.returned a")
}

func TestDamageIsReportedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start("")
	r.status.Store(&api.Status{Lost: 1, Damage: []string{"event 7 is lost"}})
	r.contains(r.expect("ledger.damaged")[0].Data.Message, "event 7 is lost")

	r.stop()
	r.status.Store(&api.Status{})
	r.resume()
	r.apply("nginx", "down", "a")
	r.expect("cause.opened nginx a")
	r.status.Store(&api.Status{Lost: 1, Damage: []string{"the log has no event 7"}})
	r.apply("redis", "down", "a")
	r.expect("cause.opened redis a")

	r.status.Store(&api.Status{Lost: 2, Damage: []string{"event 7 is lost", "event 9 is lost"}})
	r.expect("ledger.damaged")
	r.status.Store(&api.Status{Checked: api.TimeOf(time.Now().Add(time.Minute))})
	lt.Eventually(t, "the repair", func() bool { return r.stored().Damage.Pieces == 0 })
	r.status.Store(&api.Status{Lost: 1, Damage: []string{"event 12 is lost"}})
	r.expect("ledger.damaged")
}
