MERGE INTO {{ table }} AS target
USING {{ rows }} AS source
ON {{ on }}
{%- for clause in clauses %}
WHEN {% match clause.case -%}
{% when Case::Matched %}MATCHED
{%- when Case::NotMatched %}NOT MATCHED
{%- when Case::NotMatchedBySource %}NOT MATCHED BY SOURCE
{%- endmatch %}
{%- if let Some(condition) = clause.condition %} AND {{ condition }}{% endif %} THEN
    {% match clause.action -%}
{% when Action::Insert -%}
INSERT ({% for (column, _) in clause.set %}{{ column }}{% if !loop.last %}, {% endif %}{% endfor %})
{%- if overriding %} OVERRIDING SYSTEM VALUE{% endif %}
    VALUES ({% for (_, value) in clause.set %}{{ value }}{% if !loop.last %}, {% endif %}{% endfor %})
{%- when Action::Update -%}
UPDATE SET {% for (column, value) in clause.set %}{{ column }} = {{ value }}{% if !loop.last %}, {% endif %}{% endfor %}
{%- when Action::Delete %}DELETE
{%- when Action::Nothing %}DO NOTHING
{%- endmatch %}
{%- endfor %}
