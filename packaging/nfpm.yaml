# The deb and the rpm. packaging/dist runs nfpm in a directory that holds the archive's files.
name: jobledger
version: ${VERSION}
arch: ${ARCH}
section: admin
maintainer: The ledger developers
description: |
  System of record for a Salt fleet's jobs
  The ledger replaces the Salt master's job cache. It remembers who ran what where,
  what came back, and who never answered.
umask: 0o022
# That is an accounting program, which has a /usr/bin/ledger too.
conflicts: [ledger]
overrides:
  deb: {depends: [passwd]}
  rpm: {depends: [shadow-utils]}
scripts:
  preinstall: packaging/scripts/preinstall
  postinstall: packaging/scripts/postinstall
  preremove: packaging/scripts/preremove
  postremove: packaging/scripts/postremove
# No entry may be under /var: what a package lists, its removal deletes.
contents:
  - {src: ledger, dst: /usr/bin/ledger}
  - {dst: /etc/ledger, type: dir}
  - src: packaging/ledger.yaml
    dst: /etc/ledger/ledger.yaml
    type: config|noreplace
    file_info: {mode: 0640, group: ledger}
  - {src: packaging/systemd/*, dst: /lib/systemd/system/, packager: deb}
  - {src: packaging/systemd/*, dst: /usr/lib/systemd/system/, packager: rpm}
  - {src: man/*, dst: /usr/share/man/man1/}
  - {src: completions/bash, dst: /usr/share/bash-completion/completions/ledger}
  - {src: completions/fish, dst: /usr/share/fish/vendor_completions.d/ledger.fish}
  - {src: completions/zsh, dst: /usr/share/zsh/vendor-completions/_ledger, packager: deb}
  - {src: completions/zsh, dst: /usr/share/zsh/site-functions/_ledger, packager: rpm}
  - {src: ./*.whl, dst: /usr/share/ledger/}
  - {src: ./jobledger-ansible-*.tar.gz, dst: /usr/share/ledger/}
  # Minimal systems leave out /usr/share/doc, and the guides need these files.
  - {src: docs/examples, dst: /usr/share/ledger/examples, type: tree}
  - {src: docs, dst: /usr/share/doc/jobledger/docs, type: tree}
  - {src: ./*.md, dst: /usr/share/doc/jobledger/}
