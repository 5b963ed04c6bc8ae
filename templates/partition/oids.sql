SELECT ARRAY[{{ tables|join(", ") }}]::regclass[]::oid[]
