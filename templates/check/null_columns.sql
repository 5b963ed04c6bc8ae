SELECT ARRAY[{% for column in columns %}count({{ column }}) < count(*){% if !loop.last %}, {% endif %}{% endfor %}] FROM {{ staging }}
