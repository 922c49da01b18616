package daemon

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"time"
)

// certificates reads its files again now and then, so that a renewal needs no restart.
type certificates struct {
	cert, key string
	logger    *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	loaded  time.Time
}

const reloadTime = time.Minute

func (c *certificates) load() error {
	pair, err := tls.LoadX509KeyPair(c.cert, c.key)
	c.loaded = time.Now()
	if err == nil {
		c.current = &pair
	}
	return err
}

func (c *certificates) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.loaded) > reloadTime {
		if err := c.load(); err != nil {
			c.logger.Warn("cannot read the certificate again, and keeps the old one", "error", err)
		}
	}
	return c.current, nil
}
