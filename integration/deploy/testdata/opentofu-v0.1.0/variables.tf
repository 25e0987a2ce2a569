variable "zone" {
  description = "The tenant's zone."
  type        = string
}

variable "name" {
  description = "The host's label in the zone."
  type        = string
}

variable "addresses" {
  description = "The host's IPv4 addresses."
  type        = set(string)
}

variable "aliases" {
  description = "Further labels. Each becomes a CNAME, and a name in the certificate."
  type        = set(string)
  default     = []
}

variable "csr_file" {
  description = "A CSR in PEM, made where the private key is to stay."
  type        = string
}

variable "mount" {
  description = "The engine's path."
  type        = string
  default     = "tenant-pki"
}

variable "dns_server" {
  description = "The host in the key's server field."
  type        = string
}

variable "dns_port" {
  description = "The port in the key's server field."
  type        = number
  default     = 53
}

variable "tsig_name" {
  description = "The key's key_name, with its final dot."
  type        = string
}

variable "tsig_algorithm" {
  description = "The key's algorithm."
  type        = string
  default     = "hmac-sha256"
}

variable "tsig_secret" {
  description = "The key's secret. Give it as TF_VAR_tsig_secret. It is kept in no plan and no state."
  type        = string
  sensitive   = true
  ephemeral   = true
}
