-- The current values of the settings $1.
SELECT ARRAY(SELECT current_setting(name) FROM unnest($1) AS name)
