SELECT set_config('pgwright.edge', concat({% if ascending %}max{% else %}min{% endif %}({{ column }})::int8), true) FROM {{ rows }} AS source
