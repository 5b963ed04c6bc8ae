{#- Equal values hash alike, however they are spelt. Opening a relation refreshes the catalog caches after the wait. -#}
SELECT {% for mark in marks %}pg_advisory_xact_lock_shared({{ mark }}), {% endfor %}
    count(pg_advisory_xact_lock({{ class }}, hash)), pg_relation_size('pg_catalog.pg_ts_parser')
FROM (SELECT DISTINCT hash_record(ROW({{ table }}::text{% for column in columns %}, {{ column }}{% endfor %})) AS hash
      FROM {{ groups }} AS groups ORDER BY 1) AS hashes
