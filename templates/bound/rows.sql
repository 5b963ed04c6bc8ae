(SELECT row_number() OVER () AS pgwright_row, {{ columns|join(", ") }}
FROM (SELECT {% for number in parameters.clone() %}unnest(${{ number }}) AS array{{ number }}{% if !loop.last %}, {% endif %}{% endfor %}) AS given)
