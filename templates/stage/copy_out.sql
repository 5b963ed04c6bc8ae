COPY (SELECT {{ columns|join(", ") }} FROM {{ staging }}
      WHERE ctid >= '({{ pages.start }},0)' AND ctid < '({{ pages.end }},0)' AND {{ condition }}) TO STDOUT
