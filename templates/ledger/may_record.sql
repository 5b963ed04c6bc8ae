SELECT has_table_privilege('pgwright.runs', 'INSERT')
