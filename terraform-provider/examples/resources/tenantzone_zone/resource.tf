data "tenantzone_tenant" "own" {}

resource "tenantzone_zone" "lab" {
  name        = "lab.${data.tenantzone_tenant.own.zone}"
  description = "Test machines"
}

resource "tenantzone_record_set" "build" {
  name    = "build.${tenantzone_zone.lab.name}."
  type    = "A"
  records = ["10.20.129.40"]
}
