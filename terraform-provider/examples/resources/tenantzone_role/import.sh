# TENANT:ROLE
tofu import tenantzone_role.web tdemo:web
