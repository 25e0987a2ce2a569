module github.com/tenantzone/tenantzone/coredns-plugin

go 1.26.0
