# [TENANT:]NAME
tofu import tenantzone_key.dhcp dhcp
