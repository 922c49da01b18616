package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/gofrs/flock"

	"jobledger/internal/api"
	"jobledger/internal/api/server"
	"jobledger/internal/auth"
	"jobledger/internal/pause"
	"jobledger/internal/storage/datadir"
	"jobledger/internal/storage/streams"
	"jobledger/internal/ui/web"
	"jobledger/ledger"
)

// A service is one run of `ledger serve`. It answers on TCP before it has a node.
type service struct {
	Config
	gid int
	tcp *listener // or nil
	url string
	// adminID is the id of the token in its directory, if that works.
	adminID string
}

// Serve runs the ledger until ctx ends, and then stops it cleanly.
func Serve(ctx context.Context, cfg Config) (err error) {
	s := &service{Config: cfg}
	if err := cfg.check(); err != nil {
		return err
	} else if cfg.SocketGroup != "" {
		if s.gid, err = groupID(cfg.SocketGroup); err != nil {
			return err
		}
	}
	if cfg.TLSCert != "" && cfg.Listen != "" {
		if s.certificate, err = openCertificate(cfg.TLSCert, cfg.TLSKey, cfg.Logger); err != nil {
			return err
		}
	}
	lock, err := takeServeLock(ctx, cfg.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := s.prepare(); err != nil {
		return err
	}
	if cfg.Listen != "" {
		l, url, err := s.listen()
		if err != nil {
			return err
		}
		s.tcp, s.url = newListener(l, server.Waiting(errors.New("it is starting")), cfg.Logger, nil), url
		defer s.tcp.close()
		s.PageURL = cmp.Or(s.PageURL, reachable(url, s.Listen))
	}
	if cfg.SyncInterval != 0 && cfg.Cluster.URLs == "" && !cfg.Simulated {
		cfg.Logger.Warn("a power failure can lose acknowledged writes", "sync", cfg.SyncInterval)
	}
	n, err := s.await(ctx)
	if n == nil {
		return err
	}
	return s.run(ctx, n)
}

func (s *service) prepare() (err error) {
	if s.adminToken, err = datadir.Token(s.Dir); err != nil {
		return err
	}
	if s.CheckpointDir != "" {
		if err := os.MkdirAll(s.CheckpointDir, 0o755); err != nil {
			return api.Errorf(api.Invalid, "%v: choose another --checkpoint-dir", err)
		}
	}
	before, _ := RecordedRedaction(s.Dir) // what cannot be read is replaced, or refused later
	if s.Redaction == nil {
		if before.Len() > 0 && s.FileChanged != nil {
			s.Logger.Warn("the configuration has no redact section, so the earlier rules hold; to drop them, write redact: {}",
				"rules", filepath.Join(s.Dir, datadir.Redaction))
		}
		return nil
	}
	// A restart with the same rules must not drop those that a restore has added meanwhile.
	given := s.Redaction.Normal()
	s.replaceRestored = given.Len() == 0 || !reflect.DeepEqual(given, before.Normal())
	return RecordRedaction(s.Dir, *s.Redaction)
}

func (s *service) answerWith(h http.Handler) {
	if s.tcp != nil {
		s.tcp.use(h)
	}
}

// await starts a node, and waits for what passes: the directory's last owner, and a
// cluster that is starting. It returns no node and no error if ctx ends first.
func (s *service) await(ctx context.Context) (*node, error) {
	began, logged := time.Now(), time.Time{}
	for {
		n, err := s.open(ctx)
		delay := time.Second / 2
		switch {
		case err == nil:
			return n, nil
		case ctx.Err() != nil:
			return nil, nil
		case errors.Is(err, datadir.ErrLocked) && time.Since(began) < handoverTime:
			delay = poll
		case s.Cluster.URLs != "" && streams.Starting(err):
			s.answerWith(server.Waiting(errors.New("it is waiting for NATS: see its log")))
			if time.Since(logged) > 10*time.Second {
				s.Logger.Warn("waiting for NATS", "reason", err)
				tellSystemd("waiting for NATS")
				logged = time.Now()
			}
		default:
			return nil, err
		}
		pause.For(ctx, delay)
	}
}

func (s *service) open(ctx context.Context) (*node, error) {
	n, err := start(ctx, s.Config)
	if _, wrong := errors.AsType[datadir.ModeError](err); wrong {
		return nil, api.Errorf(api.Invalid, "%v", err) // no restart mends that
	} else if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // it only tells servers' tokens apart
	file := filepath.Join(s.Dir, datadir.AdminToken)
	admin, err := n.tokens.Adopt(ctx, s.adminToken, host+":"+file)
	switch {
	case errors.Is(err, ledger.ErrFull): // it can still be read, with other tokens
		s.Logger.Warn("the token in this file does not work until there is room and the server is restarted", "file", file, "error", err)
		err = nil
	case err == nil && admin.State(time.Now()) != auth.Active:
		s.Logger.Warn("the token in this file is revoked; for a new one, delete it and restart", "file", file)
	default:
		s.adminID = admin.ID
	}
	if err == nil && s.SocketGroup != "" {
		if err = datadir.Share(s.Dir, s.gid); err != nil {
			err = api.Errorf(api.Invalid, "cannot open the socket to the group %s (%v): make this user a member of it", s.SocketGroup, err)
		}
	}
	if err != nil {
		return nil, errors.Join(err, n.close())
	}
	n.port.open(admin)
	return n, nil
}

// run serves from a node until ctx ends or a listener fails, and closes it.
func (s *service) run(ctx context.Context, n *node) (err error) {
	site := web.New(web.Parts{
		API: n.api, Tokens: n.tokens, SilentAfter: s.SilentAfter, Simulated: s.Simulated, Timeline: s.Timeline, Logger: s.Logger,
	})
	s.answerWith(site.Before(n.api))
	n.serving.Go(n.api.CloseJobs)
	n.serving.Go(func() { n.tokens.Run(n.life, s.Logger) })
	n.serving.Go(func() { n.notifier.Run(n.life) })
	s.Logger.Info("serving", s.addresses(n)...)
	tellSystemd("serving")
	if s.tcp != nil {
		n.listeners = append(n.listeners, s.tcp)
		if s.Started != nil {
			s.Started(reachable(s.url, s.Listen) + site.Invite(s.adminID))
		}
	}
	socket, last := n.listeners[0], n.listeners[len(n.listeners)-1]
	select {
	case <-ctx.Done():
	case <-socket.failed:
		err = socket.err
	case <-last.failed:
		err = last.err
	}
	s.Logger.Info("stopping")
	return errors.Join(err, n.close())
}

// tellSystemd lets `systemctl start` return. A server that waits for NATS does so too,
// or a cluster's hosts could not be started one after another.
func tellSystemd(status string) {
	_, _ = systemd.SdNotify(false, systemd.SdNotifyReady+"\nSTATUS="+status) // systemd need not be there
}

func (s *service) addresses(n *node) []any {
	where := []any{"data", s.Dir, "socket", filepath.Join(s.Dir, datadir.Socket)}
	if s.tcp != nil {
		where = append(where, "url", s.url, "token_file", filepath.Join(s.Dir, datadir.AdminToken))
	}
	if n.nats.server == nil {
		return append(where, "nats", "nats://"+n.nats.cluster.Addr())
	} else if addr := n.nats.server.Addr(); addr != nil {
		return append(where, "nats", "nats://"+addr.String())
	}
	return where
}

// takeServeLock takes the serve lock. Commands hold it for an instant to see
// whether it is free, so one refusal does not prove another server.
func takeServeLock(ctx context.Context, dir string) (*flock.Flock, error) {
	if err := datadir.Prepare(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, datadir.ServeLock))
	limited, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	switch ok, err := lock.TryLockContext(limited, 3*time.Millisecond); {
	case ok:
		return lock, nil
	case limited.Err() == nil:
		return nil, datadir.Unusable(dir, err)
	}
	return nil, fmt.Errorf("another ledger serve is running on %s: use it, stop it, or choose another directory with --data", dir)
}
