SELECT jsonb_object(ARRAY[{{ names|join(", ") }}]::text[], ARRAY[{% for name in names %}${{ loop.index }}::text{% if !loop.last %}, {% endif %}{% endfor %}])::text
