package streams

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// varz is what a server's monitoring port says of it.
type varz struct {
	ID      string `json:"server_id"`
	Name    string `json:"server_name"`
	Version string
	// Remotes counts the other servers that it has a route to now.
	Remotes          int
	Cluster, Gateway struct{ Name string }
	JetStream        struct {
		Config *struct {
			SyncAlways bool `json:"sync_always"`
			Domain     string
		}
		Meta *struct {
			Size int `json:"cluster_size"`
		}
	}
}

// A monitor is one URL of --nats-monitor, with its answer or why there is none.
type monitor struct {
	url *url.URL
	varz
	err error
}

func parseMonitors(list string) (monitors []*monitor, _ error) {
	if list == "" {
		return nil, nil
	}
	for text := range strings.SplitSeq(list, ",") {
		base, err := url.Parse(strings.TrimSpace(text))
		if err != nil || base.Host == "" {
			return nil, misconfigured("--nats-monitor must be URLs such as http://HOST:8222, with commas")
		}
		monitors = append(monitors, &monitor{url: base})
	}
	return monitors, nil
}

// askAll asks side by side, so that servers which hang cost one timeout.
func askAll(ctx context.Context, monitors []*monitor) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var asking sync.WaitGroup
	for _, m := range monitors {
		asking.Go(func() { m.varz, m.err = ask(ctx, m.url) })
	}
	asking.Wait()
}

func ask(ctx context.Context, base *url.URL) (v varz, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base.JoinPath("varz").String(), nil)
	if err != nil {
		return v, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return v, err
	}
	defer resp.Body.Close()
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&v) != nil || v.ID == "" {
		return varz{}, fmt.Errorf("its answer (%s) is not that of NATS's monitoring", resp.Status)
	}
	return v, nil
}
