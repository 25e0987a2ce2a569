terraform {
  required_providers {
    tenantzone = {
      source = "tenantzone/tenantzone"
    }
  }
}

# The login comes from BAO_TOKEN, from BAO_ROLE_ID and BAO_SECRET_ID, or from `bao login`.
provider "tenantzone" {
  address = "https://bao.example.net:8200"
}
