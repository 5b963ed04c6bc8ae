{#- The server prints a key's values just as concat_ws does. -#}
SELECT CASE WHEN {% if only %}count(*) = 1{% else %}true{% endif %} THEN {% if last %}max{% else %}min{% endif %}(pgwright_row) END FROM {{ staging }}
WHERE strpos({{ detail }}, concat(')=(', concat_ws(', ', {{ columns|join(", ") }}), ')')) = strpos({{ detail }}, ')=(')
