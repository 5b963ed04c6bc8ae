INSERT INTO {{ staging }}
SELECT {% if numbered %}row_number() OVER (), {% endif %}query.* FROM {{ rows }} AS query
