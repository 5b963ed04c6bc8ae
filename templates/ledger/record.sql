INSERT INTO pgwright.{{ log }} (table_name, run_id, report) VALUES ({{ table }}, {{ run_id }}, {{ report }})
