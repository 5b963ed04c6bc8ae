WITH moved AS (DELETE FROM {{ staging }} WHERE {{ condition }} RETURNING {% for column in columns %}{{ column }}{% if !loop.last %}, {% endif %}{% endfor %})
INSERT INTO {{ load_table }} ({{ columns|join(", ") }}) TABLE moved
