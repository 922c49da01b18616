//go:build linux

package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"syscall"
	"testing"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/storage/datadir"
	lt "jobledger/internal/testing/ledgertest"
)

var previous = flag.String("previous", "", "the binary of the release that BenchmarkUpgrade starts from")

// BenchmarkUpgrade fills a ledger of the previous release, starts this one on its data,
// and makes Salt's reads over TCP until all views have caught up. None may fail.
func BenchmarkUpgrade(b *testing.B) {
	if *previous == "" {
		b.Fatal("give -previous the binary of the last release")
	}
	describeMachine(b)
	h := fill(b, *previous, *scale)
	h.End(syscall.SIGTERM)
	addr := lt.FreePort().String()
	h.Argv[0], h.url = lt.Binary(), "http://"+addr
	h.Argv = append(h.Argv, "--listen", addr)
	h.readDuringUpgrade(b)
}

func (h *history) readDuringUpgrade(b *testing.B) {
	began := time.Now()
	h.Start()
	lt.Eventually(b, "Salt's first read", func() bool { return h.ask(b, "/v1/loads?limit=1") == nil })
	fmt.Printf("Salt's first read was answered after %.1f s\n", time.Since(began).Seconds())

	reads := []struct{ name, path string }{
		{"get_load", "/v1/loads/%s"}, {"get_jid", "/v1/jobs/%s/returns"}, {"get_jids_filter(50)", "/v1/loads?limit=50%.0s"},
	}
	times := make([][]float64, len(reads))
	for n := 0; h.catchingUp(b); n++ {
		for i, read := range reads {
			path := fmt.Sprintf(read.path, url.PathEscape(h.narrow[n*7919%len(h.narrow)]))
			times[i] = append(times[i], millis(timed(func() { lt.Check(h.ask(b, path)) })))
		}
		time.Sleep(time.Second / 4)
	}
	fmt.Printf("All views had caught up after %.0f s; peak RSS %.0f MiB\n", time.Since(began).Seconds(), h.PeakMiB())
	for i, read := range reads {
		s := sampleOf(times[i])
		fmt.Printf("  %-20s %d times: median %.1f, p99 %.1f, worst %.1f ms\n", read.name, len(times[i]), s.median(), s.quantile(0.99), s.quantile(1))
	}
}

func (h *history) catchingUp(b *testing.B) bool {
	return slices.ContainsFunc(lt.Must(h.Status(b.Context())).Views.Each, func(v api.View) bool { return !v.Ready || v.StandIn != 0 })
}

// ask makes one request, without the client's patience.
func (h *history) ask(b *testing.B, path string) error {
	req := lt.Must(http.NewRequestWithContext(b.Context(), http.MethodGet, h.url+path, nil))
	req.Header.Set("Authorization", "Bearer "+lt.Must(datadir.Token(h.dir)))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, body)
	}
	return err
}
