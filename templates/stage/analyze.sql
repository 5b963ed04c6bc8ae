ANALYZE {{ table }} ({{ columns|join(", ") }})
