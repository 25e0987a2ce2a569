name      = "api"
addresses = ["10.20.129.10"]
aliases   = ["www"]
csr_file  = "api.csr"
