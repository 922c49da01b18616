package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"jobledger/internal/api"
)

// saltSetup is what probe.py prints.
type saltSetup struct {
	Salt, Extension, Directory, User string
	// Roles are the settings that name the ledger, and Changed the files that the running master has not read.
	Roles, Changed []string
	// CacheFile is the last file that sets master_job_cache, and so the one that counts.
	CacheFile string `json:"cache_file"`
	// Pidfile is that of a master which is not running, or else empty.
	Pidfile string `json:"stale_pidfile"`
	// Results is false if Salt withholds them from the ledger.
	Results bool
	// Master is absent unless the extension has this version, and could be asked as the master's user.
	Master *master
}

// examineSalt returns no master if it could not ask the extension.
func examineSalt(ctx context.Context, o Options) ([]api.Check, *master) {
	const name = "salt"
	python := o.SaltPython
	if python == "" {
		command, err := exec.LookPath("salt-master")
		if err != nil && o.SaltConfig == "" {
			return []api.Check{good(name, "There is no salt-master on the PATH, so Salt was not checked. For a virtualenv, give --salt-python.")}, nil
		} else if err == nil {
			python, err = pythonOf(command)
		}
		if err != nil {
			return []api.Check{wrong(name, "Name it with --salt-python.", "Salt's Python was not found: %v.", err)}, nil
		}
	}
	s, err := runProbe(ctx, python, o.SaltConfig)
	if err != nil {
		const fix = "Mend what the message names, and run ledger doctor as root. --salt-python and --salt-config choose another Salt."
		return []api.Check{wrong(name, fix, "%s cannot load the master's configuration and the extension: %v", python, err)}, nil
	}
	checks := []api.Check{s.extension(python), s.configuration()}
	if s.Master != nil {
		s.Master.user = s.User
	} else if s.Extension == api.Version {
		checks = append(checks, wrong("access", "Run ledger doctor as root, and check that this user exists.", "The master's user, %s, could not be tried.", s.User))
	}
	return checks, s.Master
}

func (s saltSetup) extension(python string) api.Check {
	const name = "extension"
	pip := python + " -m pip"
	if _, err := exec.LookPath("salt-pip"); err == nil {
		pip = "salt-pip"
	}
	fix := fmt.Sprintf("Run: %s install /usr/share/ledger/saltext_ledger-%s-py3-none-any.whl (or the wheel from the archive). Then restart salt-master.", pip, api.Version)
	switch s.Extension {
	case "":
		return wrong(name, fix, "Salt %s, in %s, does not have the extension.", s.Salt, python)
	case api.Version:
		return good(name, "Salt %s has version %s of the extension.", s.Salt, s.Extension)
	}
	return wrong(name, fix, "Salt %s has version %s of the extension, and this ledger is %s.", s.Salt, s.Extension, api.Version)
}

func (s saltSetup) configuration() api.Check {
	const name = "master"
	switch {
	case len(s.Roles) == 0 && s.CacheFile != "":
		fix := fmt.Sprintf("Write \"master_job_cache: ledger\" in %s, or remove that setting there if another file has it. Then restart salt-master.", s.CacheFile)
		return wrong(name, fix, "%s chooses another job cache, and Salt reads that file last.", s.CacheFile)
	case len(s.Roles) == 0:
		fix := fmt.Sprintf("Add \"master_job_cache: ledger\", ledger.url and ledger.mirrors to %s, as in docs/tutorial.md. Then restart salt-master.",
			filepath.Join(s.Directory, "master.d/ledger.conf"))
		return wrong(name, fix, "The master's configuration in %s does not name the ledger.", s.Directory)
	case s.Master != nil && len(s.Master.Mistakes) > 0:
		return wrong(name, "Correct that as docs/reference/settings.md says, and restart salt-master.", "The master's configuration has a mistake: %s.", strings.Join(s.Master.Mistakes, "; "))
	case !s.Results:
		return wrong(name, "Remove that setting, or add \"event_return: ledger\". Then restart salt-master.", "With \"job_cache: False\", Salt gives the ledger no results.")
	case s.Pidfile != "":
		return wrong(name, "Run: systemctl start salt-master", "The master is not running: %s names no process.", s.Pidfile)
	case len(s.Changed) > 0:
		return wrong(name, "Run: systemctl restart salt-master", "The master was started before %s changed.", s.Changed[0])
	}
	return good(name, "The master has the ledger as its %s.", english.WordSeries(s.Roles, "and"))
}

// A master is what saltext/ledger/doctor.py has found.
type master struct {
	URL, Token string
	CAFile     string `json:"ca_file"`
	Servers    []attempt
	Mistakes   []string
	Spool      struct {
		Dir                                string `json:"spool_dir"`
		Error                              string
		Backlog, Dropped, Refused, Damaged int
		Draining                           bool
	}
	user string
}

// An attempt to write to a server has failed if it has a Kind: that of the API's error, or "closed".
type attempt struct {
	URL, Error string
	Kind       api.Kind
}

// leadsToALedger is false for a socket that is not there, which is more likely a default than a choice.
func (m *master) leadsToALedger() bool {
	return m != nil && slices.ContainsFunc(m.Servers, func(a attempt) bool {
		return a.Kind == "" || a.Kind == "closed" || strings.HasPrefix(a.URL, "http")
	})
}

func (m *master) access(examined Ledger, earlier []api.Check) api.Check {
	const name = "access"
	for _, a := range m.Servers {
		fix := "Start that server, or correct ledger.url in the master's configuration."
		switch {
		case a.Kind == "":
			continue
		case strings.Contains(a.Error, "CERTIFICATE_VERIFY_FAILED"):
			fix = trustFix
		case a.Kind == "closed" && slices.ContainsFunc(earlier, func(c api.Check) bool { return c.Name == "ledger" && c.Server == a.URL && !c.OK }):
			fix = "Mend the ledger first: a server opens its socket once it has started."
		case a.Kind == "closed":
			fix = fmt.Sprintf("Start the ledger with --socket-group GROUP, and make %s a member of that group. Then restart salt-master.", m.user)
		case a.Kind == api.Unauthorized || a.Kind == api.Forbidden:
			fix = "Set ledger.token to a token from: ledger token create NAME --role write"
		case a.Kind == api.Invalid:
			fix = "Correct that setting in the master's configuration, and restart salt-master."
		case strings.HasPrefix(a.URL, "unix://") && a.URL != examined.URLs:
			fix = fmt.Sprintf("Add \"ledger.url: %s\" to the master's configuration, and restart salt-master.", examined.URLs)
		}
		return wrong(name, fix, "The master's user, %s, cannot write: %s", m.user, a.Error)
	}
	return good(name, "The master's user, %s, can write to %s.", m.user, m.URL)
}

func (m *master) spool() api.Check {
	const name = "spool"
	s := m.Spool
	records := func(n int) string { return english.Plural(n, "record", "") }
	switch lost := s.Dropped + s.Refused + s.Damaged; {
	case s.Error != "":
		return wrong(name, fmt.Sprintf("Give %s to the user %s, or choose another ledger.spool_dir.", s.Dir, m.user), "An outage would lose records: %s.", s.Error)
	case s.Backlog > 0 && !s.Draining:
		return wrong(name, "Mend the other findings first. A running master then drains its spool within a minute.", "The spool holds %s, and is not draining.", records(s.Backlog))
	case lost > 0:
		fix := fmt.Sprintf("See which jobs lack them with: ledger replay --kind gap. To reset the counts, delete dropped, refused and damaged in %s.", s.Dir)
		return wrong(name, fix, "The spool has lost %s: %d dropped, %d refused and %d damaged.", records(lost), s.Dropped, s.Refused, s.Damaged)
	case s.Backlog > 0:
		return good(name, "The spool is draining, and still holds %s.", records(s.Backlog))
	}
	return good(name, "The spool is empty.")
}
