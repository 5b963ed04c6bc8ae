SELECT (SELECT count(*) FROM {{ leaf }}), count(*), count(*) FILTER (WHERE {{ differs }}),
    {{ versions }}
FROM {{ leaf }} AS target JOIN {{ rows }} AS source ON {{ same_key }}
