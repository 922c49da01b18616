ping:
  salt.function:
    - name: test.ping
    - tgt: '*'

apply:
  salt.state:
    - tgt: db-01
    - sls: site
