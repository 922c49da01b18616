package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	o := doctor.Options{BackupAge: 48 * time.Hour}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host's set-up, and say how to fix each finding",
		Long: `Check that the ledger answers, that the clocks agree, and that there is disk, a
retention rule and a recent backup. On a Salt master, also check that Salt's
Python has the extension in this version, that the master's configuration names
it, that the master's user can write to the ledger, and that the spool drains.

Run it as root. Without --server or --data, it checks the ledger that the master
uses. It changes nothing, and exits with 1 if anything is wrong.`,
		Example: `  ledger doctor
  ledger doctor --salt-python /opt/venv/bin/python --salt-config /srv/etc/salt --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Dir, err = a.directory(); err != nil {
				return err
			}
			if urls := a.servers(); urls != "" {
				o.Ledger = doctor.Ledger{URLs: urls, Token: os.Getenv("LEDGER_TOKEN"), CAFile: os.Getenv("LEDGER_CA_FILE")}
			} else if a.data != "" || os.Getenv("LEDGER_DATA") != "" {
				o.Ledger = doctor.SocketIn(o.Dir)
			}
			for flag, path := range map[string]*string{"--salt-python": &o.SaltPython, "--salt-config": &o.SaltConfig} {
				if *path == "" {
					continue
				} else if _, err := os.Stat(*path); err != nil {
					return usage("%s: %v: give a path that exists, or leave the flag out", flag, err)
				}
				if *path, err = filepath.Abs(*path); err != nil {
					return err
				}
			}
			found, err := doctor.Examine(cmd.Context(), o)
			if err = a.show(found, err, func() { a.screen.SetupReport(found) }); err == nil && !found.OK {
				return api.Errorf(kindFailed, "the set-up needs work: each finding says how to fix it")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.SaltPython, "salt-python", "", "`file` of Salt's Python (default that of salt-master on the PATH)")
	cmd.Flags().StringVar(&o.SaltConfig, "salt-config", "", "`directory` of the master's configuration (default SALT_CONFIG_DIR, or /etc/salt)")
	durationFlag(cmd, &o.BackupAge, "backup-age", "`duration` for which a backup counts as recent (default 2d)")
	return cmd
}
