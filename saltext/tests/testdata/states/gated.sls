first:
  salt.function:
    - name: test.ping
    - tgt: web01

second:
  salt.function:
    - name: cmd.run
    - tgt: web01
    - arg:
      - until test -e {{ pillar.gate }}; do sleep 0.1; done

third:
  cmd.run:
    - name: touch {{ pillar.gate }}.third; until test -e {{ pillar.gate }}.end; do sleep 0.1; done
