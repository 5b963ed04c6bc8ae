SELECT pg_advisory_xact_lock_shared({{ class }}, gated::oid::int4) FROM unnest(ARRAY[{{ tables|join(", ") }}]::regclass[]) AS gated
