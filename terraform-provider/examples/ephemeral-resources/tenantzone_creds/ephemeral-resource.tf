ephemeral "tenantzone_creds" "challenges" {
  names = ["_acme-challenge.api"]
  types = ["TXT"]
}

provider "dns" {
  update {
    server        = ephemeral.tenantzone_creds.challenges.host
    port          = ephemeral.tenantzone_creds.challenges.port
    key_name      = ephemeral.tenantzone_creds.challenges.key_name
    key_algorithm = ephemeral.tenantzone_creds.challenges.algorithm
    key_secret    = ephemeral.tenantzone_creds.challenges.secret
  }
}
