ALTER TABLE {{ table }} ADD COLUMN {{ columns|join(", ADD COLUMN ") }}
