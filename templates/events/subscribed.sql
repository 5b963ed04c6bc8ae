SELECT DISTINCT table_name FROM pgwright.subscriptions WHERE table_name IN ({{ tables|join(", ") }})
