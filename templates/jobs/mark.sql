ALTER TABLE {{ table }} {% if is_set %}ADD CONSTRAINT pgwright_unattached CHECK (true){% else %}DROP CONSTRAINT pgwright_unattached{% endif %}
