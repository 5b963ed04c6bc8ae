SELECT current_setting('pgwright.updated')::int8, current_setting('pgwright.skipped')::int8
