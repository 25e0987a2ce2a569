resource "tenantzone_key" "dhcp" {
  name                 = "dhcp"
  names                = ["*.lan"]
  types                = ["A", "AAAA", "DHCID"]
  expire_records_after = "24h"

  # Change this for a new secret. The old one then works for two more hours.
  rotation         = "2027-01"
  rotation_overlap = "2h"
}

output "dhcp_key_file" {
  value     = tenantzone_key.dhcp.key_file
  sensitive = true
}
