module github.com/tenantzone/tenantzone/integration

go 1.26.0
