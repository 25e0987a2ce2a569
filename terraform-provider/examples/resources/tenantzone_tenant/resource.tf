resource "tenantzone_tenant" "tdemo" {
  name            = "tdemo"
  index           = 1
  networks        = ["2001:db8:1::/48"]
  group_ids       = ["0b1f4c6e-7a52-4d0c-9d3e-5f8a2c7b9e10"]
  allow_wildcards = true
  max_bytes       = "128MiB"
}
