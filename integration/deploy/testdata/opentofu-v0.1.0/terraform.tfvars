zone       = "tdemo.mobile.example.net"
dns_server = "10.20.99.30"
tsig_name  = "tdemo."

name      = "api"
addresses = ["10.20.129.10"]
aliases   = ["www"]
csr_file  = "api.csr"
