package api

// Usage says which end of a TLS connection a certificate is for. Each usage has a CA of its own, which signs nothing else.
type Usage string

// The usages. In a request, an empty Usage is UsageServer.
const (
	UsageServer Usage = "server"
	UsageClient Usage = "client"
)
