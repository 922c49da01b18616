"""What Ansible keeps secret reaches neither the spool nor the ledger."""

import base64
import json
import string
import textwrap

PRINTED = ["group", "inline", "included", "extra", "inventory", "old"]
SECRETS = {name: f"{name}-Zq81" for name in [*PRINTED, "file", "hidden", "item"]}

SITE = """
- hosts: web1
  vars:
    inline: !vault |
$inline
  tasks:
    - include_vars: included.yml
    - name: "Say {{ a }}"
      debug: {msg: "{{ a }} {{ inline }} {{ b }} {{ c }} {{ d }} {{ a | b64encode }} {{ pin }} plain"}
    - {copy: {src: key.txt, dest: "$root/key"}}
    - {copy: {content: "url = {{ inline }}\\n", dest: "$root/conf"}}
    - {name: "Hide {{ h }}", command: "echo {{ h }}", no_log: true, vars: {h: "$hidden"}}
    - {debug: {msg: "{{ item }}"}, loop: ["$item"], no_log: "{{ true }}", changed_when: true}
    - {command: "false $hidden", no_log: true, ignore_errors: true}
    - {fail: {msg: "{{ inline }} is wrong"}}
"""


def test_no_vault_value_and_no_hidden_result_is_kept(controller):
    c = controller
    c.env["ANSIBLE_VAULT_PASSWORD_FILE"] = str(c.write("password", "open sesame"))
    vaults = {
        "group_vars/all.yml": "a: {group}\npin: 48151623",
        "included.yml": "b: {included}",
        "extra.yml": "c: {extra}",
        "more_hosts": "web1 d={inventory}",
        "key.txt": "first line\n{file}\n",
        "inline": "{inline}",
    }
    c.run(
        "ansible-vault", "encrypt", *(c.write(name, text.format(**SECRETS)) for name, text in vaults.items())
    )
    inline = "".join(f"      {line}\n" for line in (c.project / "inline").read_text().splitlines())
    c.write("site.yml", string.Template(SITE).substitute(SECRETS, inline=inline, root=c.root))
    (c.root / "conf").write_text("url = {old}\n".format(**SECRETS))

    c.env["LEDGER_SERVER"] = f"unix://{c.data}/ledger.sock"
    output = c.run(
        "ansible-playbook",
        "site.yml",
        "--diff",
        "-e",
        "@extra.yml",
        "-i",
        "hosts",
        "-i",
        "more_hosts",
        code=2,
    )
    assert all(SECRETS[name] in output for name in PRINTED)
    [journal] = c.spool()
    assert journal.stat().st_mode & 0o077 == 0
    kept = journal.read_text()
    c.serve()
    c.until(lambda: not c.spool(), "the run to be sent")
    kept += c.ledger("--json", "replay")
    for secret in [*SECRETS.values(), base64.b64encode(SECRETS["group"].encode()).decode(), "48151623"]:
        assert secret not in kept
    shown = c.ledger("job", "show", "last", "--full")
    assert all(text in shown for text in ["[redacted] plain", "[redacted] is wrong", "hidden by no_log"])


def test_a_diff_shows_no_vault_value_that_the_run_did_not_need(served):
    c, phrase = served, " ".join(["tiny <b> word"] * 9)
    c.env["ANSIBLE_VAULT_PASSWORD_FILE"] = str(c.write("password", "open sesame"))
    vaults = {
        "unused": "unused-Zq81",
        "t.j2": "host={{ inventory_hostname }} key-Zq81\n",
        "v.yml": f"p: {phrase}",
    }
    c.run("ansible-vault", "encrypt", *(c.write(name, text) for name, text in vaults.items()))
    c.write(
        "group_vars/web.yml", "unused: !vault |\n" + textwrap.indent((c.project / "unused").read_text(), "  ")
    )
    (c.project / "old").write_text("dsn unused-Zq81\n")
    c.write(
        "site.yml",
        """
        - hosts: web1
          vars_files: [v.yml]
          tasks:
            - lineinfile: {path: "{{ playbook_dir }}/old", line: more}
            - template: {src: t.j2, dest: "{{ playbook_dir }}/new"}
            - debug: {msg: "{{ {'p': p} | to_nice_yaml(width=30) }} {{ p | e }} {{ p | regex_escape }}"}
        """,
    )
    job = json.dumps(c.play("site.yml", "--diff"))
    assert "+more" in job and "+host=web1" in job
    assert "Zq81" not in job and "tiny" not in job
