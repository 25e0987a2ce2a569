// Command tenantctl publishes a tenant's names and installs its certificates.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/tenantzone/tenantzone/tenantctl/internal/cli"
)

// version is set when a release is built.
var version = "v0.2.0"

// memoryGoal has the garbage collector work harder near it. Otherwise a large input takes twice the memory that it needs.
const memoryGoal = 850 << 20

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryGoal)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Run(ctx, version, os.Args[1:], os.Stdout, os.Stderr))
}
