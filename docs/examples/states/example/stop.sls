{%- set own = pillar["ledger"]["services"][pillar["service"]] %}

configuration:
  file.absent:
    - name: {{ (opts["cachedir"] ~ "/example/" ~ own["service"] ~ ".json") | json }}
