module github.com/tenantzone/tenantzone/bao-plugin

go 1.26.0
