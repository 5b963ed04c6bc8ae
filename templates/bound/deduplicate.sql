(SELECT pgwright_row, {{ columns|join(", ") }} FROM (
    SELECT *, row_number() OVER (PARTITION BY {% if let Some(comparable) = comparable %}({{ comparable }}) IS TRUE, {% endif %}{{ identity|join(", ") }} ORDER BY {{ order|join(", ") }}) AS pgwright_rank
    FROM {{ rows }} AS source
) AS ranked WHERE pgwright_rank = 1{% if let Some(comparable) = comparable %} OR ({{ comparable }}) IS NOT TRUE{% endif %} ORDER BY pgwright_row)
