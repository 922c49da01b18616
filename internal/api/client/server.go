package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/pause"
	"jobledger/internal/storage/datadir"
)

// A server is one way to reach the ledger.
type server struct {
	base      string
	transport *http.Transport
}

// SplitURLs returns the servers of a list. A comma ends a URL only where another
// begins, since a socket's path may have one.
func SplitURLs(urls string) (all []string) {
	for part := range strings.SplitSeq(urls, ",") {
		if last := len(all) - 1; last >= 0 && strings.HasPrefix(all[last], "unix://") && !strings.Contains(part, "://") {
			all[last] += "," + part
		} else {
			all = append(all, strings.TrimSpace(part))
		}
	}
	return all
}

func newServer(address string) (*server, error) {
	base, dial := "http://ledger", (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	u, err := url.Parse(address)
	if path, ok := strings.CutPrefix(address, "unix://"); ok && path != "" {
		dial = func(ctx context.Context, _, _ string) (net.Conn, error) { return datadir.Dial(ctx, path) }
	} else if err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil {
		base = strings.TrimSuffix(address, "/")
	} else {
		return nil, &api.Error{Kind: api.Invalid, Message: "the server must be http://HOST:PORT, https://HOST:PORT or unix:///PATH, " +
			"or several with commas, with any token in LEDGER_TOKEN"}
	}
	return dialled(base, func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, fmt.Errorf("cannot reach the ledger (%w): check that ledger serve is running at %s", err, address)
		}
		return conn, nil
	}), nil
}

// dialled marks dial's errors, so that retry can tell them from the rest.
func dialled(base string, dial func(ctx context.Context, network, addr string) (net.Conn, error)) *server {
	return &server{base, &http.Transport{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, dialError{err}
		}
		return conn, nil
	}}}
}

type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

func (s *server) do(req *http.Request) (*http.Response, error) {
	resp, err := s.transport.RoundTrip(req)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		err = dialError{fmt.Errorf("%s: %w: name the file of its authority in LEDGER_CA_FILE, and use a host name that it has", s.base, err)}
	} else if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		err = dialError{fmt.Errorf("%s does not speak TLS: use http://, or give that server --tls-cert", s.base)}
	}
	return resp, err
}

// pulse is how often a server that has not answered is asked whether it lives,
// and how long it has to say so.
const pulse = 2 * time.Second

// doWhileAlive gives a request up when its server hangs or is cut off. Slowness
// alone is no reason: some answers take minutes.
func (s *server) doWhileAlive(req *http.Request) (*http.Response, error) {
	ctx, end := context.WithCancelCause(req.Context())
	go func() {
		for pause.For(ctx, pulse) {
			if !s.lives(ctx) {
				end(api.Errorf(api.Unavailable, "the server at %s has stopped answering: check its process and its host", s.base))
			}
		}
	}()
	resp, err := s.do(req.WithContext(ctx))
	if err != nil {
		end(nil)
		return nil, err
	}
	resp.Body = watchedBody{resp.Body, end}
	return resp, nil
}

type watchedBody struct {
	io.ReadCloser
	end context.CancelCauseFunc
}

func (b watchedBody) Close() error {
	defer b.end(nil)
	return b.ReadCloser.Close()
}

func (s *server) lives(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pulse)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.base+"/healthz", nil) // a request to base has been made
	resp, err := s.do(req)
	return err == nil && resp.Body.Close() == nil
}
