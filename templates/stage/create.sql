CREATE TEMPORARY TABLE IF NOT EXISTS {{ table }} (
    {{ columns|join(",\n    ") }}
) ON COMMIT DROP
