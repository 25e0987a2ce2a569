# It gets every zone of the pool. For its configuration:
#   bao read -field=knot_config tenant-pki/pools/default/peers/ns2
resource "tenantzone_peer" "ns2" {
  pool    = "default"
  name    = "ns2"
  address = "10.20.99.31"
}

variable "branch_secret" {
  type      = string
  sensitive = true
  ephemeral = true
}

# It gets one tenant's zones, with a secret that the secondary has already.
resource "tenantzone_peer" "branch" {
  tenant            = "tdemo"
  name              = "branch"
  address           = "10.20.129.53"
  secret_wo         = var.branch_secret
  secret_wo_version = 1
}
