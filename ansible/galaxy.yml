namespace: jobledger
name: ansible
version: 0.2.0
readme: README.md
authors: [The ledger's developers]
description: Record Ansible's runs in a ledger
tags: [monitoring]
build_ignore: [bench, tests, pyproject.toml, ".*"]
