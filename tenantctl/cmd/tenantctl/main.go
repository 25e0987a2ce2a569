// Command tenantctl publishes a tenant's names and installs its certificates.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenantzone/tenantzone/tenantctl/internal/cli"
)

// version is set when a release is built.
var version = "v0.1.0"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Run(ctx, version, os.Args[1:], os.Stdout, os.Stderr))
}
