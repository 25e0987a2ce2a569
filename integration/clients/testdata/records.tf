# The record types that docs/guides/clients.md leaves out. Each follows var.n, so that one variable changes them all.
variable "n" {
  type = number
}

locals {
  zone = dns_a_record_set.api.zone
  host = "host${var.n}.${local.zone}"
}

resource "dns_a_record_set" "uncached" {
  zone      = local.zone
  name      = "*.apps"
  addresses = ["10.20.129.${var.n}", "10.20.129.100"]
  ttl       = 0
}

resource "dns_aaaa_record_set" "api" {
  zone      = local.zone
  name      = "api"
  addresses = ["2001:db8::${var.n}"]
  ttl       = 300
}

resource "dns_cname_record" "www" {
  zone  = local.zone
  name  = "www"
  cname = local.host
  ttl   = 300
}

# Too large for a UDP reply, so the provider reads it back after a truncated one.
resource "dns_txt_record_set" "large" {
  zone = local.zone
  name = "large"
  txt  = [for i in range(8) : format("%0200d", var.n + i)]
  ttl  = 300
}

resource "dns_srv_record_set" "sip" {
  zone = local.zone
  name = "_sip._tcp"
  ttl  = 300
  srv {
    priority = 10
    weight   = 5
    port     = 5060
    target   = local.host
  }
}

resource "dns_mx_record_set" "apex" {
  zone = local.zone
  ttl  = 300
  mx {
    preference = 10
    exchange   = local.host
  }
}

resource "dns_ns_record_set" "lab" {
  zone        = local.zone
  name        = "lab"
  nameservers = [local.host, "ns.elsewhere.example."]
  ttl         = 300
}

resource "dns_ptr_record" "api" {
  zone = "129.20.10.in-addr.arpa."
  name = "10"
  ptr  = local.host
  ttl  = 300
}
