#variable_conflict use_column
DECLARE pgwright_source record; pgwright_staged {{ staging }}%ROWTYPE; pgwright_at int; pgwright_text text; BEGIN
    FOR pgwright_source IN SELECT ctid, * FROM {{ raw }} LOOP
    {%- for (column, derived) in columns %}
        pgwright_at := {{ loop.index }};
        {%- if let Some(value) = derived %}
        pgwright_text := NULL;
        SELECT {{ value }}::text INTO pgwright_text FROM {{ raw }} AS source WHERE ctid = pgwright_source.ctid;
        SELECT {{ value }} INTO pgwright_staged.{{ column }} FROM {{ raw }} AS source WHERE ctid = pgwright_source.ctid;
        {%- else %}
        pgwright_text := pgwright_source.{{ column }}::text;
        pgwright_staged.{{ column }} := pgwright_source.{{ column }};
        {%- endif %}
    {%- endfor %}
    END LOOP;
EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
    RAISE EXCEPTION USING MESSAGE = SQLERRM, HINT = concat_ws(' ', pgwright_source.pgwright_row, pgwright_at, pgwright_text);
END
