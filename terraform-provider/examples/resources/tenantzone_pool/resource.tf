resource "tenantzone_pool" "default" {
  name        = "default"
  nameservers = ["ns1.example.net", "ns2.example.net"]
  addresses   = ["10.20.99.30", "10.20.99.31"]
  refresh     = "15m"
}
