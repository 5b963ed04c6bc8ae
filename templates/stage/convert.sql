INSERT INTO {{ staging }}
SELECT source.pgwright_row, {{ values|join(", ") }} FROM {{ raw }} AS source
