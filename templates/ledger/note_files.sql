-- Notes that table $1 has had the files $2, with the sizes $3, checksums $4 and stamps $5.
INSERT INTO pgwright.files AS known (table_name, path, bytes, checksum, stamp)
SELECT $1, * FROM unnest($2, $3, $4, $5)
ON CONFLICT (table_name, path) DO UPDATE SET bytes = excluded.bytes, checksum = excluded.checksum, stamp = excluded.stamp,
    loaded_at = CASE WHEN known.checksum = excluded.checksum THEN known.loaded_at ELSE excluded.loaded_at END
