CREATE UNLOGGED TABLE {{ table }} (
    {{ columns|join(",\n    ") }}
)
