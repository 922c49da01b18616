unchanged:
  test.succeed_without_changes

changed:
  test.succeed_with_changes

{% if grains['id'] == 'db-01' %}
broken:
  test.fail_without_changes
{% endif %}
