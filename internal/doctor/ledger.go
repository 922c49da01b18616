package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
)

const (
	answerTime = 15 * time.Second // an election fits in
	// Beyond clockSlack, jobs of different hosts sort wrongly, and probes look unanswered.
	clockSlack = 5 * time.Second
	// A disk is short of room below a tenth of its size, unless it still has ampleRoom.
	ampleRoom = 5 << 30
	// renewalTime is the least that a certificate should have left.
	renewalTime = 7 * 24 * time.Hour
)

const trustFix = "Use a name that the certificate has. Give its authority's file to Salt in ledger.ca_file, and to this command in LEDGER_CA_FILE."

// examineLedger asks each server by itself: a client of all would hide the one that is down.
func examineLedger(ctx context.Context, o Options) (checks []api.Check) {
	var backup []api.Check
	for _, url := range client.SplitURLs(o.Ledger.URLs) {
		asked := time.Now()
		status, err := ask(ctx, url, o.Ledger)
		own := []api.Check{health(url, status, err)}
		if err == nil && status.Server != nil {
			ahead := api.Ahead(asked, status.Server.Time.Parse(), time.Now())
			own = append(own, clocks(ahead, *status.Server), disk(status), retention(*status.Server))
			for _, u := range status.Server.Unapplied {
				own = append(own, wrong("settings", u.Fix, "%s", u.What))
			}
			if expires := status.Server.CertificateExpires; expires != "" {
				own = append(own, certificate(expires.Parse().Sub(status.Server.Time.Parse())))
			}
			backup = []api.Check{lastBackup(status, o.BackupAge)}
		}
		for _, c := range own {
			c.Server = url
			checks = append(checks, c)
		}
	}
	return append(checks, backup...)
}

func ask(ctx context.Context, url string, l Ledger) (api.Status, error) {
	c, err := client.New(url, l.Token)
	if err != nil {
		return api.Status{}, err
	}
	defer c.Close()
	if err := c.TrustFile(l.CAFile); err != nil {
		return api.Status{}, fmt.Errorf("cannot read the certificates of its authority: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	status, err := c.QuickStatus(ctx)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%s did not answer within %s", url, answerTime)
	}
	return status, err
}

func health(url string, s api.Status, err error) api.Check {
	const name = "ledger"
	switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
	case untrusted:
		return wrong(name, trustFix, "%s", sentence(err))
	case err != nil && api.ErrorOf(err).Kind == api.Unauthorized:
		return wrong(name, "Use a token from: ledger token create NAME --role read", "%s refuses the token: %v", url, err)
	case err != nil:
		return wrong(name, "Start it with \"systemctl enable --now ledger\", and run ledger doctor as root. If it does not come up, \"journalctl -u ledger\" says why.", "%s", sentence(err))
	case s.Server == nil:
		return wrong(name, "Upgrade and restart that server, or use a token without --minions and --no-results.",
			"%s does not describe itself: it is older than %s, or the token has a scope.", url, api.Version)
	case s.Server.Version != api.Version:
		return wrong(name, "Install the same version on both hosts, and then run: systemctl restart ledger",
			"%s has version %s, and this command has %s.", url, s.Server.Version, api.Version)
	case len(s.Damage) > 0:
		return wrong(name, "Run: ledger replay --verify. Then follow docs/how-to/damage.md.", "The ledger is damaged: %s", s.Damage[0])
	case len(s.Differences) > 0:
		return wrong(name, "Give all servers the same checkpoint.key and the same rules, and restart them.", "The servers differ: %s", s.Differences[0])
	}
	for _, n := range s.NATS {
		if n.Damage != "" {
			return wrong(name, n.Steps, "NATS server %s is damaged: %s", n.Name, n.Damage)
		} else if !n.Current {
			return wrong(name, "Make sure that NATS runs on that host. Touch no other until ledger status says that all replicas keep up.", "NATS server %s %s.", n.Name, n.Lag)
		}
	}
	return good(name, "Version %s answers at %s.", s.Server.Version, url)
}

func sentence(err error) string {
	text := strings.TrimSuffix(cmp.Or(err.Error(), "failed"), ".")
	if first, _, _ := strings.Cut(text, " "); strings.Contains(first, "://") {
		return text + "."
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

func clocks(ahead time.Duration, s api.Server) api.Check {
	const name, fix = "clocks", "Synchronise the clocks of both hosts, for example with: timedatectl set-ntp true"
	offset := func(d time.Duration) string {
		if d < 0 {
			return d.Abs().Round(time.Second).String() + " behind"
		}
		return d.Round(time.Second).String() + " ahead of"
	}
	nats := time.Duration(s.NATSAhead * float64(time.Second))
	switch {
	case ahead.Abs() > clockSlack:
		return wrong(name, fix, "The ledger server's clock is %s this host's.", offset(ahead))
	case nats.Abs() > clockSlack:
		return wrong(name, fix, "The clock of the leading NATS server is %s the ledger server's.", offset(nats))
	}
	return good(name, "This host, the ledger server and NATS agree within %s.", clockSlack)
}

func disk(s api.Status) api.Check {
	const name, fix = "disk", "Make room there, or let jobs expire sooner. Salt spools while the ledger refuses writes."
	free, size := s.Server.DiskFree, s.Server.DiskSize
	switch {
	case s.Full != "":
		return wrong(name, fix, "The ledger refuses writes: %s", s.Full)
	case free < min(size/10, ampleRoom):
		return wrong(name, fix, "The data directory's disk has only %s free, of %s.", humanize.IBytes(free), humanize.IBytes(size))
	}
	return good(name, "The data directory's disk has %s free.", humanize.IBytes(free))
}

func retention(s api.Server) api.Check {
	const name = "retention"
	if s.RetentionRules == 0 {
		return wrong(name, "Choose how long to keep jobs, as in docs/how-to/retention.md. \"keep: forever\" is a rule too.",
			"The server has no retention rule, so the ledger grows for ever.")
	}
	return good(name, "The server has %s.", english.Plural(s.RetentionRules, "retention rule", ""))
}

func certificate(left time.Duration) api.Check {
	const name = "certificate"
	now := time.Now()
	when := humanize.RelTime(now.Add(left), now, "ago", "from now")
	if left < renewalTime {
		return wrong(name, "Replace the files of --tls-cert and --tls-key.", "The server's certificate ends %s.", when)
	}
	return good(name, "The server's certificate ends %s.", when)
}

func lastBackup(s api.Status, recent time.Duration) api.Check {
	const name, fix = "backup", "Run \"ledger backup DIR\" each day. With the package: systemctl enable --now ledger-backup.timer; systemctl start ledger-backup"
	at, now := s.BackedUp.Parse(), s.Server.Time.Parse()
	switch {
	case s.BackedUp == "":
		return wrong(name, fix, "The ledger knows of no backup.")
	case now.Sub(at) > recent:
		return wrong(name, fix, "The last backup was completed %s.", humanize.RelTime(at, now, "ago", "from now"))
	}
	return good(name, "The last backup was completed at %s.", at.Local().Format("2006-01-02 15:04:05 MST"))
}
