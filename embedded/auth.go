package embedded

import (
	"crypto/subtle"
	"math"

	"github.com/nats-io/nats-server/v2/server"
)

// An authenticator lets in the process's own connection, which has a secret of its own, and
// those other clients that the options allow.
type authenticator struct {
	internal, token string
	allow           func() bool
}

// Check implements [server.Authentication].
func (a authenticator) Check(c server.ClientAuthentication) bool {
	presents := func(secret string) bool {
		return subtle.ConstantTimeCompare([]byte(c.GetOpts().Token), []byte(secret)) == 1
	}
	return presents(a.internal) || a.token != "" && presents(a.token) && (a.allow == nil || a.allow())
}

// DisconnectClients closes the connections to the server's port. [Options.Allow] decides
// whether they come back.
func (s *Server) DisconnectClients() {
	running := s.current.Load()
	open, err := running.Connz(&server.ConnzOptions{Limit: math.MaxInt32})
	if err != nil {
		return // only for options that it does not know
	}
	for _, c := range open.Conns {
		if c.IP != "" {
			_ = running.DisconnectClientByID(c.Cid) // it may have left
		}
	}
}
