-- Forgets the files of table $1.
DELETE FROM pgwright.files WHERE table_name = $1
