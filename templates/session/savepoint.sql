SAVEPOINT {{ name }}
