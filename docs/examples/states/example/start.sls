{#- Stands for starting a service: it writes the options that the ledger's pillar gives. #}
{%- set own = pillar["ledger"]["services"][pillar["service"]] %}

configuration:
  file.serialize:
    - name: {{ (opts["cachedir"] ~ "/example/" ~ own["service"] ~ ".json") | json }}
    - dataset: {{ own["options"] | json }}
    - serializer: json
    - makedirs: true
