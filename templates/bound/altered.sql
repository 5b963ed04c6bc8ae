SELECT WHERE NOT EXISTS (SELECT FROM (
{% include "catalog/stamp.sql" %}
    ) AS stamps (own, family) WHERE own = $4 AND family = $5)
    OR current_setting('server_version_num')::int4 <> {{ version }}
    OR current_setting('transaction_isolation') {% if !fixed_snapshot %}NOT {% endif %}LIKE 'read%'
