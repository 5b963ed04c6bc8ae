DECLARE source record; staged {{ staging }}%ROWTYPE; at int; BEGIN
    FOR source IN SELECT * FROM {{ raw }} LOOP
    {%- for column in columns %}
        at := {{ loop.index }}; staged.{{ column }} := source.{{ column }};
    {%- endfor %}
    END LOOP;
EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
    RAISE EXCEPTION USING MESSAGE = SQLERRM, HINT = concat_ws(' ', source.pgwright_row, at,
        (ARRAY[{% for column in columns %}source.{{ column }}::text{% if !loop.last %}, {% endif %}{% endfor %}])[at]);
END
