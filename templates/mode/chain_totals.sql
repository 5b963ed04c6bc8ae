SELECT {{ label }}::text, 0::oid, (ARRAY[
    count(*) FILTER (WHERE pgwright_clause > 0),
    count({% if may_match_many %}DISTINCT {% endif %}pgwright_row) FILTER (WHERE pgwright_clause > 0),
    count({% if may_match_many %}DISTINCT {% endif %}pgwright_row) FILTER (WHERE pgwright_clause >= 0),
    {% if may_match_twice -%}
    count(pgwright_tid) - count(DISTINCT (pgwright_table, pgwright_tid)) FILTER (WHERE pgwright_tid IS NOT NULL)
    {%- else %}0{% endif %}]
    {%- if let Some(query) = new_key_twice %} || ({{ query }}){% endif %})::text[], 0::int8
FROM {{ changes }}
