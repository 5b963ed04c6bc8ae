ALTER TABLE {{ table }} {% match quality -%}
{% when Quality::Owner(owner) %}OWNER TO {{ owner }}
{%- when Quality::RowSecurity %}ENABLE ROW LEVEL SECURITY
{%- when Quality::FullReplicaIdentity %}REPLICA IDENTITY FULL
{%- endmatch %}
