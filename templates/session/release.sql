{% if undo %}ROLLBACK TO SAVEPOINT {{ name }}; {% endif %}RELEASE SAVEPOINT {{ name }}
