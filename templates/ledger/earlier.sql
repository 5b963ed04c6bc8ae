SELECT report::text FROM pgwright.runs WHERE table_name = {{ table }} AND run_id = {{ run_id }}
