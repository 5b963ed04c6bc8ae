SELECT {{ columns|join(", ") }} FROM {{ table }} LIMIT {{ limit }}
