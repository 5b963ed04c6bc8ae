SELECT coalesce(max(version), 0)::int8 FROM pgwright.schema_history
