INSERT INTO {{ versions }} SELECT DISTINCT xmin FROM {{ table }} AS target WHERE {{ condition }}
