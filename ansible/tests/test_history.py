"""The ledger's questions, asked of Ansible's runs."""

import http.server
import json
import re
import threading
import urllib.request

import pytest

SITE = """
- hosts: web1,web2
  tasks:
    - {name: Check, assert: {that: "%s", fail_msg: "no disk on {{ inventory_hostname }}"}, tags: check}
    - {name: Check, debug: , tags: other}
"""


def git(c, *args):
    return c.run("git", "-c", "user.name=t", "-c", "user.email=t@example.org", *args).strip()


def commit(c):
    git(c, "add", "-A")
    git(c, "commit", "-qm", "next")
    return git(c, "rev-parse", "HEAD")


@pytest.fixture
def hook():
    messages = []

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", messages
        server.shutdown()


def test_a_bad_commit_is_one_cause_until_the_same_playbook_passes(controller, hook):
    c, (url, messages) = controller, hook
    (c.root / "ledger.yaml").write_text(f"notify: [{{name: ops, url: '{url}', group-wait: 1s}}]")
    c.serve("--config", c.root / "ledger.yaml")
    c.write("site.yml", SITE % "true")
    c.write("other/site.yml", SITE % "true")
    git(c, "init", "-q")
    good = commit(c)
    passed = c.play("site.yml")
    c.write("site.yml", SITE % "false")
    bad = commit(c)
    failed = c.play("site.yml")

    [cause] = c.json("minion", "list", "--by-cause")
    assert (cause["state"], cause["message"], cause["minions"]) == (
        "Check",
        "no disk on <minion>",
        ["web1", "web2"],
    )
    assert [cause[run]["revision"]["states"]["commit"] for run in ("last_passed", "first_failed")] == [
        good,
        bad,
    ]
    assert c.json("minion", "show", "web1")["reason"] == "1 task failing: Check"
    assert {(d["state"], d["change"]) for d in c.json("job", "diff", passed["jid"], failed["jid"])} == {
        ("Check", "broke")
    }
    assert [hit["jid"] for hit in c.json("search", "NO DISK on web2")] == [failed["jid"]]
    c.until(lambda: messages, "the message")

    c.play("other/site.yml")
    c.play("site.yml", "--tags", "other")
    assert c.failing("web1") == ["Check"]

    # Another checkout of the repository has the same playbook, and a task may move.
    git(c, "clone", "-q", ".", c.root / "clone")
    (c.root / "clone/site.yml").write_text("# mended\n" + SITE % "true")
    job = c.play("site.yml", "--tags", "check", cwd=c.root / "clone")
    assert job["minions"]["web1"]["revision"]["states"]["dirty"]
    assert c.failing("web1") == []
    c.until(lambda: len(messages) == 2, "the second message")
    assert [(m["type"], m["data"]["count"]) for m in messages] == [("cause.opened", 2), ("cause.resolved", 2)]

    c.ledger("archive")
    assert c.json("job", "show", failed["jid"]) == failed
    c.ledger("proof", "make", failed["jid"], "--output", c.root / "proof")
    c.ledger("proof", "check", c.root / "proof", "--key", c.ledger("checkpoint", "--public-key").strip())
    c.ledger("replay", "--verify")


def test_changes_are_found_by_their_paths_and_have_an_intent(served):
    c = served
    c.write(
        "site.yml",
        f"""
        - hosts: web1
          tasks:
            - {{name: One, copy: {{dest: {c.root}/one, content: one}}}}
            - name: Two
              lineinfile: {{path: "{c.root}/{{{{ item }}}}", line: x, create: true}}
              loop: [a, b]
        """,
    )
    git(c, "init", "-q")
    commit(c)
    c.play("site.yml")
    (c.root / "b").write_text("edited by hand\n")
    c.play("site.yml", "--diff")

    def found(name):
        return [(change["state"], change["intent"]) for change in c.json("changes", "--name", c.root / name)]

    assert found("one") == [("One", "intended")]
    assert found("a") == [("Two", "intended")]
    assert found("b") == [("Two", "corrective"), ("Two", "intended")]
    assert "+x" in c.ledger("changes", "--name", c.root / "b")


def test_the_page_says_task_and_host(served):
    served.write("site.yml", "- {hosts: web, tasks: [{debug: , when: false}, {fail: {msg: <b>}}]}")
    jid = served.play("site.yml")["jid"]
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    browser.open(
        served.until(
            lambda: re.search(r"once\): (\S+)", (served.root / "serve.log").read_text()), "the link"
        )[1]
    )
    page = browser.open(f"{served.url}/ui/job?jid={jid}").read().decode()
    assert all(
        text in page for text in ["3 hosts", "1 of 2 tasks failed", "site.yml:1", ">skipped<", "&lt;b&gt;"]
    )
    assert "3 minions" not in page
