SELECT FROM {{ rows }} AS {{ alias }} WHERE {{ scope }} LIMIT 0
