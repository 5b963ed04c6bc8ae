{% if let Some(method) = access_method %} USING {{ method }}{% endif %}
{%- if let Some(tablespace) = tablespace %} TABLESPACE {{ tablespace }}{% endif %}
