INSERT INTO {{ changes }}
SELECT * FROM (
SELECT {{ columns|join(",\n    ") }}
FROM {{ staging }} AS source
{{ join }} JOIN {{ target }} AS target
ON {{ on }}
) AS classified
WHERE {{ keep }}
