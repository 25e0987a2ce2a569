data "tenantzone_tenant" "own" {}

output "first_address" {
  value = cidrhost(data.tenantzone_tenant.own.subnet, 1)
}
