variable "name" {
  description = "The host's label in the tenant's zone."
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
