SELECT nullif(last_value, 0) FROM {{ sequence }}
