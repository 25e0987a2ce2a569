# NAME/TYPE, with a relative or a full name.
tofu import tenantzone_record_set.api api/A

# With a tenant and a pool, each of which may be left out.
tofu import tenantzone_record_set.www tdemo:www/CNAME@default
