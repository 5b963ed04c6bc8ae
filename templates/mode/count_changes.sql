SELECT ARRAY[{% for number in 1..=clauses %}count(*) FILTER (WHERE pgwright_clause = {{ number }}){% if !loop.last %}, {% endif %}{% endfor %}],
    count(DISTINCT pgwright_row) FILTER (WHERE pgwright_clause > 0),
    count(DISTINCT pgwright_row) FILTER (WHERE pgwright_clause >= 0)
FROM {{ changes }}
