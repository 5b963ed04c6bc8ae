SELECT set_config('pgwright.updated', '0', true), set_config('pgwright.skipped', '0', true)
