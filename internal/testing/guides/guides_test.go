package guides

import (
	"flag"
	"testing"

	"jobledger/internal/testing/manual"
)

var previous = flag.String("previous", "", "commit of the release to upgrade from; by default this one, built from source")

const (
	breakWeb02 = `commit 'Tell the app its region' 'workers = 4\nregion = {{ grains.region }}\n'; salt '*' state.apply || true`
	connect    = `printf 'master_job_cache: ledger\nledger.url: unix:///var/lib/ledger/ledger.sock\n' > /etc/salt/master.d/ledger.conf
		systemctl restart salt-master`
)

func TestTutorialAndMigration(t *testing.T) {
	t.Parallel()
	h := newHost(t, "salt", nil)
	h.startSalt()
	h.run("salt '*' state.apply; " + breakWeb02)
	h.follow("tutorial.md", reading{})
	h.run("rm -r /var/lib/ledger")
	h.follow("how-to/install.md", reading{sections: []string{"Build the packages", "From a package", "From an archive"}})
	h.expect("ledger doctor", "… WRONG extension … does not have the extension. Run: salt-pip install …", manner{})
	h.follow("how-to/install.md", reading{sections: []string{"The extension"}})
	h.follow("how-to/migrate.md", reading{})
}

func TestUpgradeAndDailyUse(t *testing.T) {
	t.Parallel()
	h := newHost(t, "salt", nil, withSource(t)...)
	h.run("/mnt/testdata/fleet")
	if *previous == "" {
		h.follow("how-to/install.md", reading{sections: []string{"From source"}})
	} else {
		h.expect("/mnt/testdata/first-release "+*previous+" >/dev/null 2>&1 && echo installed", "installed", manner{online: true})
	}
	h.run(connect)
	h.awaitMinions()
	h.run("salt '*' state.apply")
	h.expect("ledger job list --fun state.apply --json", `… "status":"ok" …`, manner{retry: true})
	for _, section := range []string{
		"1. Back up", "From an installation by hand", "2. Upgrade the ledger", "3. Upgrade the extension", "4. Check", "From the first release",
	} {
		h.follow("how-to/upgrade.md", reading{sections: []string{section}})
	}

	h.awaitMinions()
	h.run("salt '*' state.apply; " + breakWeb02)
	h.follow("how-to/failing-minion.md", reading{steps: map[string]func(){
		"jid": func() { h.run(`jid=$(ledger minion show web02 | sed -n 's/^Last state run.* job //p')`) },
		"mended": func() {
			h.run(`commit 'Default the region' 'workers = 4\nregion = {{ grains.get("region", "west") }}\n'`)
		},
	}})
	h.run(`salt '*' state.apply; salt web01 cmd.run 'grep workers /etc/app/app.conf'
		sed -i 's/= 4/= 64/' /srv/web01/app/app.conf; salt '*' state.apply`)
	h.follow("how-to/changed-file.md", reading{})
	h.follow("how-to/team-access.md", reading{})
	h.follow("how-to/rollouts.md", reading{})
}

func TestCluster(t *testing.T) {
	t.Parallel()
	// The hosts share the directory that a reader copies between them.
	shared := "--bind=" + t.TempDir() + ":/root/cluster"
	master := newHost(t, "salt", nil, shared)
	hosts := map[string]*host{"master": master}
	for _, name := range []string{"n1", "n2", "n3"} {
		hosts[name] = newHost(t, name, master, shared)
	}
	for _, h := range hosts {
		h.installPackage()
	}
	master.run("/mnt/testdata/fleet; salt-pip install /usr/share/ledger/*.whl")
	master.follow("how-to/cluster.md", reading{hosts: hosts})
	hosts["n2"].run("journalctl -u ledger | grep 'https://n2:7420/ui/enter'") // the name that its certificate has
	master.expect("ledger doctor", "https://n1:7420 ok ledger … https://n2:7420 ok ledger … https://n3:7420 ok ledger … ok access …", manner{retry: true})
}

func TestOneServer(t *testing.T) {
	t.Parallel()
	h := newHost(t, "salt", nil, withSource(t)...)
	h.installPackage()
	h.run("systemctl enable --now ledger; ledger import /usr/share/ledger/examples/events.txt")
	h.follow("how-to/audit.md", reading{})
	h.follow("how-to/backup.md", reading{})
	h.run("systemctl start ledger-backup.service")

	h.run(`systemctl stop ledger; rm /var/lib/ledger/jetstream/*/streams/OBJ_LEDGER_ARCHIVE/msgs/*.blk; systemctl start ledger`)
	h.follow("how-to/damage.md", reading{})

	h.run(`echo 7f3a-91c4-55d0 > leaked.txt
		echo '{"tag": "salt/job/20260131120000000001/ret/web01", "data": {"fun": "cmd.run", "return": "licence 7f3a-91c4-55d0"}}' | ledger import -`)
	h.follow("how-to/remove-secret.md", reading{})
	h.follow("how-to/retention.md", reading{})
	h.follow("how-to/notifications.md", reading{steps: map[string]func(){
		"receiver": func() { h.run("systemd-run --property Type=notify --property NotifyAccess=all /mnt/testdata/receiver") },
	}})
	h.follow("how-to/tls.md", reading{})
	h.expect("ledger doctor > /dev/null && echo sound", "sound", manner{})
	h.expect(`ledger doctor --server "https://$(hostname):7420"`, "… LEDGER_CA_FILE …", manner{})
	h.expect("chmod 600 /etc/ledger/key.pem; ledger doctor", "… WRONG settings The server cannot read its certificate again …", manner{retry: true})
	h.follow("how-to/go-packages.md", reading{})
}

func TestAnsible(t *testing.T) {
	t.Parallel()
	h := newHost(t, "controller", nil, "--bind-ro", *ansible+":/opt/ansible")
	h.installPackage()
	h.run("/mnt/testdata/project")
	for _, b := range manual.Read(checkout + "/docs/how-to/ansible.md").Blocks {
		if b.Language == "ini" {
			h.run("cat > ansible.cfg <<END\n" + b.Text + "END")
		}
	}
	h.follow("how-to/ansible.md", reading{})
	h.expect("ledger minion list --failing --json", "[]", manner{})
}

func TestPackageLeavesTheDataAlone(t *testing.T) {
	t.Parallel()
	h := newHost(t, "salt", nil)
	h.installPackage()
	h.run(`test ! -e /var/lib/ledger
		zgrep -q 'Check this host' /usr/share/man/man1/ledger-doctor.1.gz
		bash -n /usr/share/bash-completion/completions/ledger
		systemd-analyze verify --man=no /lib/systemd/system/ledger*
		systemctl enable --now ledger
		ledger run -- true
		echo 'silence: 20m' >> /etc/ledger/ledger.yaml`)

	// Salt's group may write jobs. Neither it nor anybody else may read the files.
	const as = "setpriv --clear-groups --reuid nobody --regid "
	h.run(as + "salt ledger jid --server unix:///var/lib/ledger/ledger.sock")
	h.expect(as+"salt cat /etc/ledger/ledger.yaml /var/lib/ledger/admin.token", "… Permission denied … Permission denied", manner{})
	h.expect(as+"nogroup ledger jid --server unix:///var/lib/ledger/ledger.sock", "… permission denied …", manner{})

	h.run("systemctl disable ledger")
	h.expect("ledger doctor", "… WRONG settings The configuration file has changed … WRONG service … systemctl enable ledger …", manner{})
	h.run("systemctl enable ledger")

	const pid = "systemctl show --property MainPID ledger"
	before := h.run(pid)
	h.run("dpkg --install jobledger_*.deb; grep -q 20m /etc/ledger/ledger.yaml; systemctl is-enabled ledger; systemctl is-active ledger")
	if h.run(pid) == before {
		t.Error("an upgrade has left the old server running")
	}

	const files = "find /var/lib/ledger -type f -printf '%u %m ' -exec sha256sum {} ';'"
	h.run("apt-get remove -y jobledger; test ! -e /var/lib/ledger/ledger.sock")
	before = h.run(files)
	h.run("apt-get purge -y jobledger")
	h.installPackage()
	if after := h.run(files); after != before {
		t.Errorf("the data was:\n%s\nand is:\n%s", before, after)
	}
	h.expect("ledger job list", "… belongs to user ledger: … systemctl start ledger …", manner{})
	h.expect("chown -R root /var/lib/ledger/jetstream; systemctl start ledger || journalctl -u ledger", "… chown -R ledger /var/lib/ledger …", manner{retry: true})
	h.expect("chown -R ledger /var/lib/ledger; systemctl restart ledger; ledger job list", "… cmd.run …", manner{})
}
