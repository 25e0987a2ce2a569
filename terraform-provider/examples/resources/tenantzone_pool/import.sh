tofu import tenantzone_pool.default default
