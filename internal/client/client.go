// Package client calls the HTTP API. Every call of the API is safe to repeat,
// so a client carries on across a change of server.
package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/datadir"
	"jobledger/internal/pack"
	"jobledger/internal/pause"
)

const (
	// comebackTime is how long a server that was there may stay away.
	comebackTime = 30 * time.Second
	// answerTime is how long a server may think.
	answerTime = time.Minute
)

// A Client talks to one ledger.
type Client struct {
	base, token string
	http        http.Client
	// comesBack is set once a failed dial is worth repeating.
	comesBack atomic.Bool
}

// New returns a client of the server at an http, https or unix URL.
func New(server, token string) (*Client, error) {
	c := &Client{base: "http://ledger", token: strings.TrimSpace(token)}
	dial := (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	u, err := url.Parse(server)
	if path, ok := strings.CutPrefix(server, "unix://"); ok && path != "" {
		dial = func(ctx context.Context, _, _ string) (net.Conn, error) { return datadir.Dial(ctx, path) }
	} else if err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil {
		c.base = strings.TrimSuffix(server, "/")
	} else {
		return nil, &api.Error{Kind: api.Invalid, Message: "the server must be http://HOST:PORT, https://HOST:PORT or unix:///PATH, with any token in LEDGER_TOKEN"}
	}
	c.dialWith(func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, fmt.Errorf("cannot reach the ledger (%w): check that ledger serve is running at %s", err, server)
		}
		c.comesBack.Store(true)
		return conn, nil
	})
	return c, nil
}

// Through returns a client that connects with dial, whose errors are final.
func Through(dial func(context.Context) (net.Conn, error)) *Client {
	c := &Client{base: "http://ledger"}
	c.dialWith(func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) })
	return c
}

// dialWith marks dial's errors, so that persist can tell them from the rest.
func (c *Client) dialWith(dial func(ctx context.Context, network, addr string) (net.Conn, error)) {
	c.http.Transport = &http.Transport{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, dialError{err}
		}
		return conn, nil
	}}
}

// Close closes the connections that are kept alive.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// A call is one request, and where its answer goes.
type call struct {
	method, path string
	query        url.Values
	body, into   any
	// within replaces answerTime.
	within time.Duration
}

// fetch makes a call, again if its server goes away, and returns its document.
func fetch[T any](ctx context.Context, c *Client, call call) (doc T, err error) {
	var body []byte
	if call.body != nil {
		if body, err = pack.Marshal(call.body); err != nil {
			return doc, err
		}
	}
	call.into = &doc
	err = c.persist(ctx, func() error {
		_, err := c.once(ctx, call, body)
		return err
	})
	return doc, err
}

// persist repeats attempt while it fails because a server went away.
func (c *Client) persist(ctx context.Context, attempt func() error) error {
	var giveUp time.Time
	for {
		began := time.Now()
		err := attempt()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		dial, undialled := errors.AsType[dialError](err)
		if undialled {
			if err = dial.error; !c.comesBack.Load() {
				return err
			}
		} else if !serverLeft(err) {
			return err
		}
		// An attempt that lasted, and not in dialling, had a server: the absence starts anew.
		if giveUp.IsZero() || !undialled && time.Since(began) > time.Second {
			giveUp = time.Now().Add(comebackTime)
		}
		if time.Now().After(giveUp) || !pause.For(ctx, 20*time.Millisecond) {
			return err
		}
	}
}

func serverLeft(err error) bool {
	if failure, ok := errors.AsType[*api.Error](err); ok {
		return failure.Kind == api.Stopping
	}
	_, broken := errors.AsType[*net.OpError](err)
	// net/http does not export the error for a connection closed before use.
	return broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), "server closed idle connection")
}

func (c *Client) once(ctx context.Context, call call, body []byte) (int, error) {
	within := cmp.Or(call.within, answerTime)
	if call.query.Has("at") {
		within = forever // the past is folded anew
	}
	ctx, cancel := context.WithTimeoutCause(ctx, within, &api.Error{Kind: api.Unavailable, Message: fmt.Sprintf(
		"the ledger did not answer within %s: check that its process, named in owner.lock in its data directory, is not stopped", within.Round(time.Second))})
	defer cancel()
	resp, err := c.send(ctx, call, body)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	return resp.StatusCode, decode(resp, call.into)
}

func (c *Client) send(ctx context.Context, call call, body []byte) (*http.Response, error) {
	return c.sendFrom(ctx, call, api.Msgpack, bytes.NewReader(body))
}

func (c *Client) sendFrom(ctx context.Context, call call, mediaType string, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, call.method, c.base+call.path+"?"+call.query.Encode(), body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", api.Msgpack)
	req.Header.Set("Content-Type", mediaType)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return resp, err
}

func decode(resp *http.Response, into any) error {
	if resp.Header.Get("Content-Type") != api.Msgpack {
		return fmt.Errorf("the answer (%s) is not a ledger's: check the server's address", resp.Status)
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if err := pack.Check(body, api.MaxDepth); err != nil {
		return fmt.Errorf("the ledger's answer is malformed: %w", err)
	}
	if resp.StatusCode < http.StatusBadRequest {
		return pack.Unmarshal(body, into)
	}
	var failure api.Failure
	if pack.Unmarshal(body, &failure) != nil || failure.Error == nil {
		return fmt.Errorf("the ledger answered %s", resp.Status)
	}
	return failure.Error
}
