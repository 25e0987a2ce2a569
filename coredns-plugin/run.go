package tenantzone

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/coredns/coredns/coremain"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/caddyhook"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/command"
)

// Run is coremain.Run for a main function that includes this plugin. It never returns: a signal ends the process.
//
// coremain.Run works too, but it returns when CoreDNS has no listener of its own. The plugin then keeps one open for
// it, on a free loopback port, that refuses every request.
//
// If the first argument is "tenantzone", Run starts no server, and carries out an operator's command such as backup.
func Run() {
	if len(os.Args) > 1 && os.Args[1] == pluginName {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		status := command.Run(ctx, os.Args[2:], os.Stdout, os.Stderr)
		stop()
		os.Exit(status)
	}
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		// This is never touched, so it takes no memory. It spaces out the collections of a small heap, which a flood of
		// updates would cause several times a second.
		ballast := make([]byte, 32<<20)
		defer runtime.KeepAlive(ballast)
	}
	caddyhook.Hold()
	coremain.Run()
	select {}
}
