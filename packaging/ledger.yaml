# The settings of ledger.service. After a change, run: systemctl restart ledger
#
# Each flag of `ledger serve --help` can be a key here.
# /usr/share/doc/jobledger/docs/reference/settings.md describes them.

# To serve the page and the API to other hosts:
#
# listen: ":7420"
# tls-cert: /etc/ledger/cert.pem
# tls-key: /etc/ledger/key.pem

# To be told when something breaks. The format can also be webhook or alertmanager:
#
# notify:
#   - name: ops
#     format: slack
#     url: https://hooks.slack.com/services/T0000/B0000/XXXXXXXX

# Jobs are kept for ever unless a rule says otherwise. The first rule that matches decides.
#
# retention:
#   - {fun: test.ping, keep: 7d}
#   - {fun: '*', keep: 2y}

# Secrets with a telling name or a known shape are always masked. To mask others too:
#
# redact:
#   keys: ['licen[cs]e']
