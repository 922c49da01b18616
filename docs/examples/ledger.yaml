# For `ledger serve --config`. Any flag can be a key here:
#
#   listen: ":7420"
#   tls-cert: /etc/ledger/cert.pem
#   tls-key: /etc/ledger/key.pem
#   nats: [nats://n1:4222, nats://n2:4222, nats://n3:4222]
#   nats-monitor: [http://n1:8222, http://n2:8222, http://n3:8222]
#   nats-creds: /etc/ledger/ledger.creds

# These add to the default rules, and `keep` makes exceptions to those; see docs/reference/secrets.md.
redact:
  keys: ['*_pin', 'license*']
  values:
    - '\bACME-([0-9A-F]{24})\b'  # a key that only its shape gives away
  arguments: [myapp.activate]
  results: [myapp.dump_settings]
  keep: [page_token]
