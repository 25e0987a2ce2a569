terraform {
  # For write-only arguments.
  required_version = ">= 1.11"

  required_providers {
    tenantzone = { source = "tenantzone/tenantzone" }
  }
}

# It reads BAO_ADDR and the login from the environment.
provider "tenantzone" {
  mount = var.mount
}

resource "tenantzone_record_set" "host" {
  name    = var.name
  type    = "A"
  records = var.addresses
}

resource "tenantzone_record_set" "alias" {
  for_each = var.aliases

  name    = each.key
  type    = "CNAME"
  records = ["${tenantzone_record_set.host.fqdn}."]
}

# Only the CSR comes here, so the private key is never in the state.
resource "tenantzone_certificate" "host" {
  csr    = file(var.csr_file)
  labels = concat([var.name], tolist(var.aliases))
}

output "fullchain" {
  description = "The certificate and the CAs above it, for the server that has the key."
  value       = tenantzone_certificate.host.full_chain
}

output "serial_number" {
  description = "The certificate's serial number."
  value       = tenantzone_certificate.host.serial_number
}
