# The operator of the engine mounted at tenant-pki: settings, pools, tenants, their keys and certificates, and the CA.
# Mounting the engine and managing identities need OpenBao's own sys/ and identity/ paths, which are not granted here.
path "tenant-pki/*" {
  capabilities = ["create", "read", "update", "delete", "list"]
}

# The feed carries every tenant's secrets at once, and is for the DNS server alone.
path "tenant-pki/dns/*" {
  capabilities = ["deny"]
}

# To end a key from creds early.
# A token that must revoke other leases too needs a rule for this exact path that allows them: a glob loses to this one.
path "sys/leases/revoke" {
  capabilities = ["update"]
  allowed_parameters = {
    "lease_id" = ["tenant-pki/*"]
    "sync"     = []
  }
}
