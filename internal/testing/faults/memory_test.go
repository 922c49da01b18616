//go:build linux

package faults

import (
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

var cgroup = flag.String("cgroup", "", "the directory of a cgroup with a memory limit of 1 GiB, for the server to run in without --memory")

// BenchmarkOverload sends ten returns of 72 MB at once, while 60,000 minions answer
// one job over 2,000 connections, to an embedded ledger that is told to stay within 1 GiB.
func BenchmarkOverload(b *testing.B) {
	const large, small, connections = 10, 60_000, 2000
	binary, noise := lt.Binary(), make([]byte, 54_000_000)
	lt.Must(rand.Read(noise))
	// Text such as this gains just enough to be compressed, which takes the most memory.
	big := lt.Must(ledger.ValueOf(ledger.Result{Value: base64.StdEncoding.EncodeToString(noise)}))
	for b.Loop() {
		d := &daemon{dir: b.TempDir(), addr: lt.FreePort().String()}
		d.Log = filepath.Join(b.TempDir(), "log")
		d.Argv = []string{binary, "serve", "--data", d.dir, "--listen", d.addr, "--memory", "1GiB"}
		if *cgroup != "" {
			d.Argv = append([]string{"/bin/sh", "-c", `echo $$ > "$0/cgroup.procs" && exec "$@"`, *cgroup}, d.Argv[:len(d.Argv)-2]...)
		}
		d.Start()
		b.Cleanup(func() { d.End(os.Kill) })
		lt.Eventually(b, "the server", func() bool { return regexp.MustCompile("serving").Match(lt.Must(os.ReadFile(d.Log))) })
		connect := func() *client.Client {
			return lt.Must(client.New("http://"+d.addr, string(lt.Must(os.ReadFile(filepath.Join(d.dir, "admin.token"))))))
		}
		var senders sync.WaitGroup
		var next atomic.Int64
		for i := range large + connections {
			senders.Go(func() {
				c := connect()
				defer c.Close()
				if i < large {
					lt.Must(c.Append(b.Context(), api.Record{Kind: subjects.Return, JID: "large", Minion: fmt.Sprint(i), Data: big}))
				}
				for n := next.Add(1); n <= small; n = next.Add(1) {
					lt.Must(c.Append(b.Context(), returnOf("wide", fmt.Sprint("minion", n), "test.ping")))
				}
			})
		}
		senders.Wait()
		b.ReportMetric(b.Elapsed().Seconds(), "s-stored")
		report := func(when string) {
			mib := d.PeakMiB()
			b.ReportMetric(mib, "peak-MiB-"+when)
			if mib > 1024 {
				b.Errorf("%s, the server has had %.0f MiB", when, mib)
			}
		}
		c := connect()
		if stored := lt.Must(c.Summary(b.Context(), "large")).Counts["ok"] + lt.Must(c.Summary(b.Context(), "wide")).Counts["ok"]; stored != large+small {
			b.Errorf("%d are stored", stored)
		}
		report("stored")
		one := lt.Must(c.Job(b.Context(), "large", url.Values{"minion": {"7"}})).Minions["7"].Value
		if all := lt.Must(c.Job(b.Context(), "wide", nil)).Minions; len(all) != small || len(one) < 72_000_000 {
			b.Errorf("read back %d returns, and one of %d bytes", len(all), len(one))
		}
		report("read")
		lt.Must(c.Proof(b.Context(), "large"))
		report("proved")
	}
}
