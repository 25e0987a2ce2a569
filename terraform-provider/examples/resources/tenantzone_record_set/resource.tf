resource "tenantzone_record_set" "api" {
  name    = "api"
  type    = "A"
  records = ["10.20.129.10"]
  ptr     = true
}

resource "tenantzone_record_set" "www" {
  name    = "www"
  type    = "CNAME"
  ttl     = 3600
  records = [tenantzone_record_set.api.fqdn]
}

resource "tenantzone_record_set" "spf" {
  name    = "@"
  type    = "TXT"
  records = ["v=spf1 mx -all"]
}
