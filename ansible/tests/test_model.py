"""A run is a job, and each host's verdict agrees with Ansible's recap, which `play` checks."""

import pytest
from conftest import tasks


def verdicts(job):
    return {host: m["verdict"] for host, m in job["minions"].items()}


def test_a_playbook_without_a_server(controller):
    c = controller
    c.write(
        "roles/motd/tasks/main.yml",
        """
        - name: Write it
          copy: {dest: "{{ out }}/motd", content: "hello\\n"}
          notify: Say so
        """,
    )
    c.write("roles/motd/handlers/main.yml", "- {name: Say so, debug: {msg: written}}")
    c.write("site.yml", "- {name: Greet, hosts: 'web:gone', roles: [{role: motd, tags: [greet]}]}")
    options = [
        "site.yml",
        "--limit",
        "web1,gone",
        "--tags",
        "greet",
        "--diff",
        "-e",
        f"out={c.root} db_password=hunter22",
    ]

    job = c.play(*options, "--check")
    assert verdicts(job) == {"web1": "drifted", "gone": "missing"}
    assert c.json("changes") == []

    job = c.play(*options)
    assert (job["source"], job["fun"], job["tgt"]) == ("ansible", "ansible-playbook", "web1,gone")
    assert job["tgt_type"] == "limit" and job["user"] and job["status"] == "incomplete"
    variables = {"out": str(c.root), "db_password": "[redacted]"}
    keywords = {
        "__kwarg__": True,
        "tags": ["greet"],
        "diff": True,
        "extra_vars": variables,
    }
    assert job["arg"] == ["site.yml", keywords]
    assert "Connection refused" in job["minions"]["gone"]["reason"]
    written, handler = tasks(job, "web1").values()
    assert written["__sls__"] == "roles/motd/tasks/main.yml"
    assert written["__task__"] == {"play": "Greet", "role": "motd", "line": 1}
    assert written["changes"]["diff"].endswith("\n+hello")
    assert handler["__task__"]["handler"] and handler["comment"] == "written"
    shown = c.ledger("job", "show", "last")
    assert (
        "changed Write it (ansible.builtin.copy)" in shown
        and "roles/motd/tasks/main.yml:1, role motd" in shown
    )
    assert c.json("minion", "show", "gone")["last_seen"] is None
    assert not c.spool()


ASIDES = """
- hosts: web
  strategy: {strategy}
  tasks:
    - {{name: Same, debug: {{msg: one}}}}
    - {{name: Same, fail: {{msg: two}}, when: inventory_hostname == "web1", ignore_errors: true}}
    - block:
        - {{name: Try, fail: {{msg: caught}}, when: inventory_hostname != "web3"}}
      rescue:
        - {{name: Mend, fail: {{msg: worse}}, when: inventory_hostname == "web2"}}
      always:
        - {{name: Tidy, debug: {{msg: tidy}}, changed_when: inventory_hostname == "web3"}}
    - {{include_tasks: more.yml, loop: [a, b]}}
    - {{name: Each, assert: {{that: item < 2}}, loop: [1, 2], when: inventory_hostname == "web1"}}
- hosts: web
  tasks:
    - {{name: Once, debug: {{msg: once}}, run_once: true, delegate_to: web2}}
    - {{name: Try gone, ping: , delegate_to: gone, ignore_unreachable: true}}
"""


@pytest.mark.parametrize("strategy", ["linear", "free"])
def test_skipped_ignored_and_rescued_tasks_fail_nothing(served, strategy):
    served.write("site.yml", ASIDES.format(strategy=strategy))
    served.write("more.yml", "- {name: More, debug: {var: item}}")
    job = served.play("site.yml")
    assert verdicts(job) == {"web1": "failed", "web2": "failed", "web3": "changed"}
    assert [served.failing(host) for host in job["minions"]] == [["Each"], ["Mend"], []]
    assert job["minions"]["web1"]["reason"].endswith("failed: Each; 1 skipped, 1 ignored, 1 rescued")
    web3 = tasks(job, "web3")
    assert ",".join(web3) == "Same,Same (2),Try,Tidy,include_tasks,More,More #2,Each,Once,Try gone"
    assert web3["Once"]["__task__"]["delegate"] == "web2"
    shown = served.ledger("job", "show", "last", "--minion", "web1")
    assert all(line in shown for line in ["ignored Same (2)", "rescued Try", "skipped Mend", "failed  Each"])


def test_serial_names_the_hosts_whose_turn_never_came(served):
    served.write(
        "site.yml", "- {hosts: web, serial: 1, tasks: [{fail: , when: inventory_hostname == 'web2'}]}"
    )
    job = served.play("site.yml")
    assert verdicts(job) == {"web1": "ok", "web2": "failed", "web3": "missing"}
    assert job["minions"]["web3"]["reason"] == "the run ended before its turn"
    assert not served.json("minion", "show", "web3")["missing"]


def test_odd_endings_agree_with_the_recap(served):
    served.write(
        "site.yml",
        """
        - {hosts: nobody_at_all, tasks: []}
        - hosts: web1,web2
          tasks:
            - {include_tasks: nothing.yml, when: inventory_hostname == "web1"}
            - {ping: , delegate_to: gone}
        """,
    )
    served.env["ANSIBLE_HOST_PATTERN_MISMATCH"] = "ignore"
    job = served.play("site.yml")
    assert verdicts(job) == {"web1": "failed", "web2": "missing"}
    assert "nothing.yml" in tasks(job, "web1")["include_tasks"]["comment"] and len(tasks(job, "web1")) == 1
    assert tasks(job, "web2") and served.json("minion", "show", "web2")["verdict"] == "missing"

    # The failure of a task that runs once stops the other hosts, which the recap then leaves out.
    served.write("site.yml", "- {hosts: web, tasks: [{fail: , run_once: true}, {debug: }]}")
    assert verdicts(served.play("site.yml")) == {"web1": "failed", "web2": "missing", "web3": "missing"}


def test_an_ad_hoc_command_is_a_job_whose_failure_does_not_last(served):
    served.record("ansible", "web1", "-m", "shell", "-a", "echo no such user >&2; exit 3", code=2)
    job = served.job()
    assert (job["fun"], job["arg"][0], job["tgt"], job["status"]) == ("ansible", "shell", "web1", "failed")
    assert "no such user" in served.ledger("job", "show", "last")
    assert served.failing("web1") == []

    served.record("ansible", "web1", "-m", "file", "-a", f"path={served.root}/made state=touch")
    assert [change["jid"] for change in served.json("changes", "--name", "*/made")] == [served.job()["jid"]]


def test_only_the_flag_makes_a_run_a_check(controller):
    c = controller
    (c.root / "ledger.yaml").write_text("redact: {arguments: [ansible-playbook]}")
    c.serve("--config", c.root / "ledger.yaml")
    site = "- {hosts: web1, tasks: [{name: Mend, assert: {that: %s}}]}"
    c.write("site.yml", site % "false")
    assert "site.yml" not in c.play("site.yml")["arg"]
    c.write("site.yml", site % "true")
    c.play("site.yml", "--check")
    assert c.failing("web1") == ["Mend"]

    c.record("ansible", "web2", "-m", "shell", "-a", "check=1 true")
    assert [change["minion"] for change in c.json("changes")] == ["web2"]


def test_each_playbook_of_a_command_is_a_job(served):
    for name in "ab":
        served.write(f"{name}.yml", "- {hosts: web1, tasks: [{fail: , ignore_errors: true}]}")
    served.record("ansible-playbook", "a.yml", "b.yml")
    assert [(j["brief"], j["status"]) for j in served.json("job", "list")] == [
        ("b.yml", "ok"),
        ("a.yml", "ok"),
    ]


def test_facts_are_gathered_and_not_kept(served):
    del served.env["ANSIBLE_GATHERING"]
    served.write("site.yml", "- {name: 'For {{ who }}', hosts: 'web1,web2', gather_subset: [min]}")
    served.write("host_vars/web2.yml", "ansible_python_interpreter: /no/python")
    job = served.play("site.yml", "-e", "who=me")
    assert verdicts(job) == {"web1": "ok", "web2": "failed"}
    assert served.failing("web2") == ["Gathering Facts"]
    facts = tasks(job, "web1")["Gathering Facts"]
    assert (facts["comment"], facts["changes"], facts["__task__"]["play"]) == ("", {}, "For {{ who }}")


def test_a_change_counts_if_it_is_real(served):
    served.write(
        "site.yml",
        """
        - hosts: web1
          tasks:
            - {name: Tried, debug: , changed_when: true}
            - {name: Real, debug: , changed_when: true, check_mode: false}
            - block: [{name: Rescued, fail: , changed_when: true, check_mode: false}]
              rescue: [{debug: {var: item}, loop: [shown]}]
        """,
    )
    job = served.play("site.yml", "--check")
    assert sorted(change["state"] for change in served.json("changes")) == ["Real", "Rescued"]
    assert [state["state"] for state in served.json("minion", "show", "web1")["drifted"]] == ["Tried"]
    assert tasks(job, "web1")["debug"]["comment"] == "shown"


def test_a_handler_fails_until_it_passes(served):
    site = """
    - hosts: web1
      tasks: [{debug: , changed_when: %s, notify: Restart}]
      handlers: [{name: Restart, %s: }]
    """
    for changed, module, failing in [
        (True, "fail", ["Restart"]),
        (False, "fail", ["Restart"]),
        (True, "debug", []),
    ]:
        served.write("site.yml", site % (changed, module))
        served.play("site.yml")
        assert served.failing("web1") == failing
