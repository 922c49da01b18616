// Package client calls the HTTP API. Every call of the API is safe to repeat,
// so a client carries on across a change of server.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
)

// answerTime is how long a server may think.
const answerTime = time.Minute

// A Client talks to one ledger, through any of its servers.
type Client struct {
	// OnWait, if set, is told each second why a call waits for a view that is not ready.
	OnWait func(reason error)
	// WaitUntil, if set, ends that wait.
	WaitUntil time.Time

	token   string
	servers []*server
	// turn counts the moves to the next server.
	turn atomic.Int64
	// comesBack is set once a failed dial is worth repeating, which none is if final.
	comesBack atomic.Bool
	final     bool
}

// New returns a client of the servers at http, https or unix URLs, with commas
// between them. It uses each until that fails.
func New(urls, token string) (*Client, error) {
	c := &Client{token: strings.TrimSpace(token)}
	for _, address := range SplitURLs(urls) {
		s, err := newServer(address)
		if err != nil {
			return c, err
		}
		c.servers = append(c.servers, s)
	}
	return c, nil
}

// Through returns a client that connects with dial, whose errors are final.
func Through(dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{final: true, servers: []*server{dialled("http://ledger", func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) })}}
}

// InProcess returns a client whose requests h answers, each whole and in memory.
func InProcess(h http.Handler) *Client {
	transport := &http.Transport{}
	transport.RegisterProtocol("handler", handlerTransport{h})
	return &Client{final: true, servers: []*server{{"handler://ledger", transport}}}
}

type handlerTransport struct{ http.Handler }

func (t handlerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	t.ServeHTTP(w, req)
	return w.Result(), nil
}

// TrustFile makes the client accept only servers whose certificates an authority in this
// file has signed. With an empty path, it goes by the system's authorities.
func (c *Client) TrustFile(path string) error {
	if path == "" {
		return nil
	}
	roots := x509.NewCertPool()
	if pem, err := os.ReadFile(path); !roots.AppendCertsFromPEM(pem) {
		return cmp.Or(err, errors.New(path+" has none"))
	}
	for _, s := range c.servers {
		s.transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return nil
}

// Close closes the connections that are kept alive.
func (c *Client) Close() {
	for _, s := range c.servers {
		s.transport.CloseIdleConnections()
	}
}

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
		if body, err = msgpack.Marshal(call.body); err != nil {
			return doc, err
		}
	}
	call.into = &doc
	err = c.retry(ctx, func() error {
		_, err := c.once(ctx, call, body)
		return err
	})
	return doc, err
}

func (c *Client) once(ctx context.Context, call call, body []byte) (int, error) {
	within := cmp.Or(call.within, answerTime)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(within, func() {
		cancel(api.Errorf(api.Unavailable,
			"the ledger did not answer within %s: see with ledger status whether its views lag, and check that its process, named in owner.lock in its data directory, is not stopped", within.Round(time.Second)))
	})
	defer silence.Stop()
	resp, err := c.send(ctx, call, api.Msgpack, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	resp.Body = livelyBody{resp.Body, func() { silence.Reset(within) }}
	return resp.StatusCode, decode(resp, call.into)
}

// A livelyBody may take any time, as long as it keeps coming.
type livelyBody struct {
	io.ReadCloser
	extend func()
}

func (b livelyBody) Read(p []byte) (int, error) {
	b.extend()
	return b.ReadCloser.Read(p)
}

func (c *Client) send(ctx context.Context, call call, mediaType string, body io.Reader) (*http.Response, error) {
	s := c.servers[c.turn.Load()%int64(len(c.servers))]
	req, err := http.NewRequestWithContext(ctx, call.method, s.base+call.path+"?"+call.query.Encode(), body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", api.Msgpack)
	req.Header.Set("Content-Type", mediaType)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	do := s.do
	if len(c.servers) > 1 {
		do = s.doWhileAlive
	}
	resp, err := do(req)
	if _, undialled := errors.AsType[dialError](err); !undialled && !c.final {
		c.comesBack.Store(true)
	}
	return resp, err
}

func decode(resp *http.Response, into any) error {
	if file, wanted := into.(*[]byte); wanted && resp.StatusCode == http.StatusOK && resp.Header.Get("Content-Type") == api.Binary {
		var err error
		*file, err = io.ReadAll(resp.Body)
		return err
	} else if resp.Header.Get("Content-Type") != api.Msgpack {
		return fmt.Errorf("the answer (%s) is not a ledger's: check the server's address, and whether it needs https://", resp.Status)
	} else if j, wanted := into.(*Job); wanted && resp.StatusCode < http.StatusBadRequest {
		return j.read(resp.Body, resp.ContentLength)
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if err := msgpack.Check(body, api.MaxDepth); err != nil {
		return fmt.Errorf("the ledger's answer is malformed: %w", err)
	}
	if resp.StatusCode < http.StatusBadRequest {
		return msgpack.Unmarshal(body, into)
	}
	var failure api.Failure
	if msgpack.Unmarshal(body, &failure) != nil || failure.Error == nil {
		return fmt.Errorf("the ledger answered %s", resp.Status)
	}
	return failure.Error
}
