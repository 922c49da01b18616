# For `ledger serve --config`. Any flag can be a key here:
#
#   listen: ":7420"
#   tls-cert: /etc/ledger/cert.pem
#   tls-key: /etc/ledger/key.pem
#   nats: [nats://n1:4222, nats://n2:4222, nats://n3:4222]
#   nats-monitor: [http://n1:8222, http://n2:8222, http://n3:8222]
#   nats-creds: /etc/ledger/ledger.creds

# Each list adds to the default rules; see docs/redaction.md.
redact:
  keys: ['*_pin', 'license*']
  values:
    - '://[^:/@\s]+:([^@\s]+)@'  # the password in a URL
    - '(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----'
  arguments: [shadow.set_password, shadow.gen_password, 'nacl.*']
  results: ['pillar.*', 'nacl.*', 'sdb.*', 'wheel.key.gen*']
