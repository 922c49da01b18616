package daemon

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"time"

	"jobledger/internal/api"
)

// A certificate follows its files, so that a renewal needs no restart and no signal.
type certificate struct {
	certFile, keyFile string
	logger            *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	read    time.Time
	failure string // the last, which is logged once
}

// rereadTime spares a burst of handshakes the files.
const rereadTime = time.Second

func openCertificate(certFile, keyFile string, logger *slog.Logger) (*certificate, error) {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "--tls-cert and --tls-key must be a certificate and its key, in PEM, that the server's user may read: %v", err)
	}
	return &certificate{certFile: certFile, keyFile: keyFile, logger: logger, current: &pair, read: time.Now()}, nil
}

// get returns the pair in use, and why the files are not that, or "". It keeps
// the old pair while the files are not a pair, as between the writes of a renewal.
func (c *certificate) get() (_ *tls.Certificate, failure string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) < rereadTime {
		return c.current, c.failure
	}
	c.read = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		if err.Error() != c.failure {
			c.logger.Warn("cannot read the certificate again, and keeps the old one", "error", err)
		}
		c.failure = err.Error()
		return c.current, c.failure
	}
	if !pair.Leaf.Equal(c.current.Leaf) {
		c.logger.Info("serving a new certificate", "expires", pair.Leaf.NotAfter)
	}
	c.current, c.failure = &pair, ""
	return c.current, ""
}

func (c *certificate) present(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, _ := c.get()
	return pair, nil
}
