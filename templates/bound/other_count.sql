SELECT FROM {{ rows }} AS source HAVING count(*) <> {{ count }}
