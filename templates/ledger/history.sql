-- The runs of table $1 and job $4, at most $5 seconds old and ended at $6 or later: the first $3 after the id $2.
-- NULL lets any run through.
SELECT report::text, finished_at, id FROM pgwright.{{ log }}
WHERE ($1 IS NULL OR table_name = $1) AND id > $2 AND ($4 IS NULL OR report ->> 'job' = $4)
  AND ($5 IS NULL OR extract(epoch FROM now() - finished_at) <= $5) AND ($6 IS NULL OR finished_at >= $6)
{% if newest_first %}ORDER BY id DESC OFFSET $3 LIMIT 1{% else %}ORDER BY id LIMIT $3{% endif %}
