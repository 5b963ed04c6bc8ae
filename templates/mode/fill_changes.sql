INSERT INTO {{ changes }}
{{ query }}
