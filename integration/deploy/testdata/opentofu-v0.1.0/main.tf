terraform {
  # For ephemeral variables.
  required_version = ">= 1.11"

  required_providers {
    dns   = { source = "hashicorp/dns", version = "~> 3.5" }
    vault = { source = "hashicorp/vault", version = "~> 5.9" }
  }
}

provider "dns" {
  update {
    server        = var.dns_server
    port          = var.dns_port
    key_name      = var.tsig_name
    key_algorithm = var.tsig_algorithm
    key_secret    = var.tsig_secret
    # The provider retries without the signature, so a slow reply would show as REFUSED.
    timeout = "30s"
  }
}

# It reads VAULT_ADDR and VAULT_TOKEN.
provider "vault" {
  # The tenant policy does not allow making tokens.
  skip_child_token = true
}

locals {
  domain = trimsuffix(var.zone, ".")
  zone   = "${local.domain}."
  name   = "${var.name}.${local.domain}"
}

resource "dns_a_record_set" "host" {
  zone      = local.zone
  name      = var.name
  addresses = var.addresses
  ttl       = 300
}

resource "dns_cname_record" "alias" {
  for_each = var.aliases

  zone  = local.zone
  name  = each.key
  cname = "${dns_a_record_set.host.name}.${local.zone}"
  ttl   = 300
}

# Only the CSR comes here, so the private key is never in the state.
resource "vault_pki_secret_backend_sign" "host" {
  backend     = var.mount
  name        = "self"
  csr         = file(var.csr_file)
  common_name = local.name
  alt_names   = [for alias in var.aliases : "${alias}.${local.domain}"]

  # An apply in the last week signs anew.
  auto_renew            = true
  min_seconds_remaining = 7 * 24 * 3600
}

output "fullchain" {
  description = "The certificate and the CAs above it, for the server that has the key."
  value       = join("\n", [for pem in concat([vault_pki_secret_backend_sign.host.certificate], vault_pki_secret_backend_sign.host.ca_chain) : trimspace(pem)], [""])
}

output "serial_number" {
  description = "For tenantctl cert revoke: destroying the certificate does not revoke it."
  value       = vault_pki_secret_backend_sign.host.serial_number
}
