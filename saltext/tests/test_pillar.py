"""The external pillar, compiled as a master does."""

import pytest
import salt.pillar

import harness


@pytest.mark.parametrize(("setting", "key"), [({"key": "fleet"}, "fleet"), (None, "ledger")])
def test_an_outage_gives_the_last_good_answer(tmp_path, ledger, setting, key):
    opts = harness.master_opts(tmp_path / "salt", ledger, ext_pillar=[{"ledger": setting}])
    file = harness.TESTS / "../../docs/examples/fleet.yaml"

    def pillar(minion, **settings):
        return salt.pillar.Pillar({**opts, **settings}, {"id": minion}, minion, "base").compile_pillar()

    assert pillar("web02")[key] == {"revision": 0, "services": {}, "stale": False}
    ledger.json("topology", "apply", file)
    fresh = pillar("web02")[key]
    assert list(fresh["services"]) == ["prod:app"]
    assert fresh["services"]["prod:app"]["deps"]["db"]["node"]["fqdn"] == "db01.example.com"
    with ledger.stopped():
        stale = pillar("web02")[key]
        assert stale.pop("as_of")
        assert stale == {**fresh, "stale": True}
        assert "no earlier pillar of 'db01'" in pillar("db01")["_errors"][0]
        empty = harness.Ledger(tmp_path / "salt").start()
        assert pillar("web02", **empty.settings)[key]["services"] == fresh["services"]
        empty.stop()
        for kept in (tmp_path / "salt").rglob("ledger_pillar/*"):
            kept.write_bytes(kept.read_bytes()[:-3])
        assert "_errors" in pillar("web02")
    assert pillar("web02")[key] == fresh
