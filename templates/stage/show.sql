SELECT $1::text
