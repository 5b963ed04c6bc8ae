{#- Nothing can come between taking the lock and freeing it. Two who look at once see each other, hence the second try. -#}
SELECT FROM unnest('{{ "{" }}{{ marks|join(",") }}}'::int8[]) AS mark
WHERE CASE WHEN pg_try_advisory_lock(mark) THEN NOT pg_advisory_unlock(mark)
           WHEN pg_sleep(0.001) IS NULL THEN true
           WHEN pg_try_advisory_lock(mark) THEN NOT pg_advisory_unlock(mark)
           ELSE true END
