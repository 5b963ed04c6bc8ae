#variable_conflict use_column
DECLARE pgwright_source record; pgwright_staged {{ to }}%ROWTYPE; pgwright_column text; pgwright_left bigint := {{ limit }}; BEGIN
    FOR pgwright_source IN SELECT ctid, * FROM {{ from }} LOOP
        BEGIN
        {%- for (column, name, derived) in columns %}
            pgwright_column := {{ name }};
            {%- if let Some(value) = derived %}
            SELECT {{ value }} INTO pgwright_staged.{{ column }} FROM {{ from }} AS source WHERE ctid = pgwright_source.ctid;
            {%- else %}
            pgwright_staged.{{ column }} := pgwright_source.{{ column }};
            {%- endif %}
        {%- endfor %}
        EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
            DELETE FROM {{ from }} WHERE ctid = pgwright_source.ctid;
            INSERT INTO {{ faults }} VALUES (pgwright_source.pgwright_row, pgwright_column || SQLERRM,
                to_jsonb(pgwright_source) - '{ctid,pgwright_row,pgwright_absent}'::text[]);
            pgwright_left := pgwright_left - 1;
            EXIT WHEN pgwright_left = 0;
            CONTINUE;
        END;
        {%- if inserts %}
        pgwright_staged.pgwright_row := pgwright_source.pgwright_row;
        INSERT INTO {{ to }} SELECT pgwright_staged.*;
        {%- endif %}
    END LOOP;
END
