LISTEN pgwright
