{#- The literal 'now' is read when Postgres analyzes the statement. It analyzes a prepared one again after any DDL on a
    relation that a regclass constant names. That cannot show a ledger which is yet to be installed. -#}
SELECT concat_ws(' ', pg_backend_pid(), 'now'::timestamptz, current_user, current_setting('transaction_isolation')
    {%- if !has_ledger %}, to_regnamespace('pgwright'){% endif %}),
    'now'::timestamptz < now() AND current_setting('transaction_isolation') LIKE 'read%'
    {%- if !has_ledger %} AND to_regnamespace('pgwright') IS NULL{% endif %},
    pg_backend_pid()
FROM (SELECT ARRAY[{% for relation in relations %}{{ relation }}::regclass{% if !loop.last %}, {% endif %}{% endfor %}]) AS watched
