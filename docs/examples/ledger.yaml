# For `ledger serve --config`. Each list adds to the default rules; see docs/redaction.md.
redact:
  keys: ['*_pin', 'license*']
  values:
    - '://[^:/@\s]+:([^@\s]+)@'  # the password in a URL
    - '(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----'
  arguments: [shadow.set_password, shadow.gen_password, 'nacl.*']
  results: ['pillar.*', 'nacl.*', 'sdb.*', 'wheel.key.gen*']
