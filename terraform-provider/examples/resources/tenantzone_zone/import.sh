# [TENANT:]NAME
tofu import tenantzone_zone.lab lab.tdemo.example.net
