least(nullif(extract(epoch FROM current_setting('{{ name }}')::interval) * 1000, 0), {{ milliseconds }})::int4::text
