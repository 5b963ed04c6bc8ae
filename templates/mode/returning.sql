WITH written AS (
{{ statement }}
RETURNING {{ returned|join(", ") }}
)
{{ tallies|join("\nUNION ALL\n") }}
