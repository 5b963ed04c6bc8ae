CREATE INDEX ON {{ table }} ({{ columns|join(", ") }})
