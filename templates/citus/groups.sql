{#- OFFSET makes Citus send these rows to the workers, and not fetch the table's. -#}
(SELECT DISTINCT {{ key|join(", ") }} FROM {{ staging }} OFFSET 0)
