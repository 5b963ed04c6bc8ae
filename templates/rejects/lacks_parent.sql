NOT EXISTS (SELECT FROM {% if only %}ONLY {% endif %}{{ table }} AS parent WHERE {{ matches }})
