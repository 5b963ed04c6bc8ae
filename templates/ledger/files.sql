-- Those of the files $2 that table $1 has had.
SELECT path, bytes, checksum, stamp FROM pgwright.files WHERE table_name = $1 AND path = ANY ($2)
