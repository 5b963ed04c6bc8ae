SELECT {% if let Some(column) = column -%}
create_distributed_table({{ table }}, {{ column }}
{%- if let Some(peer) = peer %}, colocate_with => {{ peer }}
{%- else if let Some(shards) = shards %}, colocate_with => 'none', shard_count => {{ shards }}{% endif %})
{%- else %}create_reference_table({{ table }}){% endif %}
