# A Prometheus that scrapes the engine mounted at tenant-pki. The answer holds the tenants' names, and no secret.
path "tenant-pki/metrics" {
  capabilities = ["read"]
}
