-- For each of the checksums $2, a file with it that table $1 has had.
SELECT checksum, min(path) FROM pgwright.files WHERE table_name = $1 AND checksum = ANY ($2) GROUP BY checksum
