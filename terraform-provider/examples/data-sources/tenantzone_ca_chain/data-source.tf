data "tenantzone_ca_chain" "clients" {
  usage = "client"
}

output "client_ca_pem" {
  value = data.tenantzone_ca_chain.clients.pem
}
