{#- The partitions that hold a row which the predicate spares. One that it misses altogether shows that at its first row. -#}
{% for (oid, leaf) in leaves -%}
SELECT {{ oid }}::oid, 'the predicate covers only part of the partition' WHERE EXISTS (SELECT FROM {{ leaf }} AS {{ alias }} WHERE {{ scope }} IS NOT TRUE)
{%- if !loop.last %}
UNION ALL {% endif %}
{%- endfor %}
