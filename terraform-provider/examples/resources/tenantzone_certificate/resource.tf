# The key stays on its host: openssl req -new -key api.key -subj / -out api.csr
resource "tenantzone_certificate" "api" {
  csr    = file("api.csr")
  labels = ["api", "www"]
}

# A client of mutual TLS, with the URI spiffe://<domain>/<tenant>/worker.
resource "tenantzone_certificate" "worker" {
  usage  = "client"
  csr    = file("worker.csr")
  labels = ["worker"]
  ttl    = "30d"
}

output "api_pem" {
  value = tenantzone_certificate.api.full_chain
}
