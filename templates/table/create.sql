CREATE TABLE {{ table }} (
    {{ columns|join(",\n    ") }}
{%- if let Some(layout) = layout %},
    CONSTRAINT {{ crate::table::layout::RecordedLayout::CONSTRAINT }} CHECK ({{ layout }}::text <> '')
{%- endif %}
){% if let Some(key) = key %} PARTITION BY {{ key }}{% endif %}
