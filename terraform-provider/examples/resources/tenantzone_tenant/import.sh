tofu import tenantzone_tenant.tdemo tdemo
