-- Removes the events for table $1 whose partitions have the values $2 and the ends $3.
DELETE FROM pgwright.events WHERE table_name = $1 AND (partition_values, partition_ends) IN (SELECT * FROM unnest($2, $3))
