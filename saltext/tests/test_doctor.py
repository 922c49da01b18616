"""`ledger doctor` on a master's real configuration, extension and spool."""

import getpass
import os
import sys
from pathlib import Path

import harness

JID = "20260131120000000001"


def configure(**options):
    return {"user": getpass.getuser(), "master_job_cache": "ledger", **options}


def findings(root, ledger):
    """Return those about Salt. The ledger has neither a retention rule nor a backup."""
    checks = ledger.json("doctor", "--salt-python", sys.executable, "--salt-config", root, code=1)["checks"]
    about_salt = [c for c in checks if c["name"] in ("salt", "extension", "master", "access", "spool")]
    assert about_salt
    return {c["name"]: f"{c['message']} {c['fix']}" for c in about_salt if not c["ok"]}


def examine(root, ledger, **options):
    opts = harness.master_opts(root, ledger, **configure(**options))
    Path(opts["pidfile"]).parent.mkdir(parents=True, exist_ok=True)
    Path(opts["pidfile"]).write_text(str(os.getpid()))
    return opts, findings(root, ledger)


def test_a_sound_master_until_its_configuration_changes(tmp_path, ledger):
    root = tmp_path / "salt"
    opts, found = examine(root, ledger)
    assert found == {}
    assert ledger.events() == []
    assert not Path(opts["cachedir"], "ledger_spool").exists()

    os.utime(opts["pidfile"], (1, 1))
    assert "restart salt-master" in findings(root, ledger)["master"]
    os.remove(opts["pidfile"])
    assert "start salt-master" in findings(root, ledger)["master"]


def test_settings_that_would_be_passed_over(tmp_path, ledger):
    root = tmp_path / "salt"
    mistyped = {"ledger.mirror": "x", "ledger.mirrors": ["local_cache", "local_cash"]}
    _, found = examine(root, ledger, **mistyped)
    assert "there is no setting ledger.mirror; Salt cannot load the mirror local_cash." in found["master"]
    assert "no results" in examine(root, ledger, job_cache=False)[1]["master"]
    (root / "master.d").mkdir(exist_ok=True)
    (root / "master.d/zz.conf").write_text("master_job_cache: local_cache\n")
    assert f"{root}/master.d/zz.conf chooses another" in findings(root, ledger)["master"]


def test_each_wrong_setting_gets_its_fix(tmp_path, ledger):
    (tmp_path / "file").touch()
    wrong = {"ledger.url": f"unix://{tmp_path}/none.sock", "ledger.spool_dir": str(tmp_path / "file/spool")}
    _, found = examine(tmp_path / "salt", ledger, master_job_cache="local_cache", **wrong)
    assert found.keys() == {"master", "access", "spool"}
    assert '"master_job_cache: ledger"' in found["master"]
    assert f'"ledger.url: {ledger.url}"' in found["access"]
    assert f"cannot write to {tmp_path}/file" in found["spool"]


def test_a_read_token_is_not_enough(tmp_path, ledger):
    token = ledger.json("token", "create", "reader", "--role", "read")["token"]
    _, found = examine(tmp_path / "salt", ledger, **{"ledger.url": ledger.tcp, "ledger.token": token})
    assert found.keys() == {"access"}
    assert "--role write" in found["access"]
    assert token not in found["access"]


def test_a_configuration_that_salt_cannot_read(tmp_path, ledger):
    (tmp_path / "master").write_text("master_job_cache: [ledger\n")
    assert f"{tmp_path}/master" in findings(tmp_path, ledger)["salt"]


def test_a_spool_that_does_not_drain(tmp_path, ledger):
    root = tmp_path / "salt"
    options = configure()
    opts = harness.master_opts(root, ledger, **options)
    with harness.drain_held(opts):
        with ledger.stopped():
            ret = {"jid": JID, "id": "web01", "fun": "test.ping", "return": True}
            harness.returners(root, ledger, **options)["ledger.returner"](ret)
        assert "holds 1 record, and is not draining" in findings(root, ledger)["spool"]
    harness.drained(opts)
