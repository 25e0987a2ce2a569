resource "tenantzone_role" "web" {
  tenant     = "tdemo"
  name       = "web"
  names      = ["www", "*.apps"]
  types      = ["A", "AAAA"]
  entity_ids = ["7d2e9a41-3c58-4b6f-8e17-a90c4d5f2b63"]
}
