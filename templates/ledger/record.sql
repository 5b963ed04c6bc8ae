INSERT INTO pgwright.runs (table_name, run_id, report) VALUES ({{ table }}, {{ run_id }}, {{ report }})
