SELECT {{ raise }} FROM (
{{ query }}
) AS found
