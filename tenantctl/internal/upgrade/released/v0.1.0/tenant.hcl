# One policy for every tenant of the engine mounted at tenant-pki. It names no tenant: the engine finds the caller's
# tenant from the entity_ids and group_ids that the operator gave it, and refuses a caller that has none.
# Workloads have this policy too: the engine keeps each to its roles.
path "tenant-pki/self" {
  capabilities = ["read"]
}

path "tenant-pki/self/*" {
  capabilities = ["create", "read", "update", "delete", "list"]
}

path "tenant-pki/sign" {
  capabilities = ["update"]
}

# The same as sign, for clients that always add a role's name to the path.
path "tenant-pki/sign/self" {
  capabilities = ["update"]
}

# For a caller that belongs to several tenants. The engine refuses a tenant that is not the caller's own.
path "tenant-pki/as/*" {
  capabilities = ["create", "read", "update", "delete", "list"]
}

# The Vault provider of Terraform and OpenTofu checks on each refresh that the mount is still there.
path "sys/mounts/tenant-pki" {
  capabilities = ["read"]
}

# To end a key from creds early. It takes the lease's ID, which only its holder has. The default policy allows renewal.
# A token that must revoke other leases too needs a rule for this exact path that allows them: a glob loses to this one.
path "sys/leases/revoke" {
  capabilities = ["update"]
  allowed_parameters = {
    "lease_id" = ["tenant-pki/self/creds/*", "tenant-pki/as/*"]
    "sync"     = []
  }
}
