{#- The server prints a key's values just as concat_ws does. -#}
SELECT {% if last %}max{% else %}min{% endif %}(pgwright_row) FROM {{ staging }}
WHERE strpos({{ detail }}, concat(')=(', concat_ws(', ', {{ columns|join(", ") }}), ')')) = strpos({{ detail }}, ')=(')
