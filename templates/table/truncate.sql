TRUNCATE {{ table }}
