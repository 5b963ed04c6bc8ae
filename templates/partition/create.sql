CREATE TABLE {{ table }} (LIKE {{ like }}
    INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION)
{%- if let Some(key) = key %} PARTITION BY {{ key }}{% endif %}
{%- include "partition/storage.sql" %}
