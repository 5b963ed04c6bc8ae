ALTER TABLE {{ table }} ALTER {{ column }} SET DEFAULT {{ value }}
