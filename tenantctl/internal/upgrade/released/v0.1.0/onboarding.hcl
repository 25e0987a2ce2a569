# What `tenantctl apply` needs beside operator.hcl: an AppRole and an entity for each tenant, both named tenant-pki.<tenant>.
# It can grant no policy but the tenants'. Edit it if the engine, the AppRole method or that policy has another name.
path "auth/approle/role/tenant-pki.*" {
  capabilities = ["create", "read", "update", "delete", "list"]
  allowed_parameters = {
    "token_policies" = ["tenant-pki-tenant"]
    "token_ttl"      = []
    "role_id"        = ["tenantctl-*"]
    "secret_id"      = []
  }
}

# For the method's accessor.
path "sys/mounts/auth/approle" {
  capabilities = ["read"]
}

# With no canonical_id, an alias gets a new entity. With one, its AppRole would log in as any entity, and have its policies.
path "identity/entity-alias" {
  capabilities = ["update"]
  allowed_parameters = {
    "name"           = ["tenantctl-*"]
    "mount_accessor" = ["auth_approle_*"]
  }
}

path "identity/lookup/entity" {
  capabilities = ["update"]
  allowed_parameters = {
    "alias_name"           = ["tenantctl-*"]
    "alias_mount_accessor" = ["auth_approle_*"]
  }
}

# To name that entity. No rule can say which IDs are meant, so the holder can rename, and then delete, any entity whose
# ID it knows. It cannot give one a policy, metadata or an alias.
path "identity/entity/name/tenant-pki.*" {
  capabilities = ["read", "update", "delete"]
  allowed_parameters = {
    "id" = []
  }
}
