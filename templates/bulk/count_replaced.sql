SELECT count(*), count(*) FILTER (WHERE {{ scope }}) FROM {{ leaf }} AS {{ alias }}
