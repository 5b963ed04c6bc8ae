SELECT {% if owns_transaction %}ARRAY[pg_current_xact_id()::text]
{%- else %}ARRAY[{% for (name, _) in settings %}current_setting('{{ name }}'){% if !loop.last %}, {% endif %}{% endfor %}]{% endif %},
    concat({% for (name, value) in settings %}set_config('{{ name }}', {{ value }}, true){% if !loop.last %}, {% endif %}{% endfor %}),
    CASE WHEN to_regclass({{ given }})::oid IS DISTINCT FROM {{ oid }}::oid THEN {{ raise }} END
