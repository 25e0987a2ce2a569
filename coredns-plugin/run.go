package tenantzone

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/coremain"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/caddyhook"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/command"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/memory"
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
	memory.Manage()
	started := sync.OnceFunc(memory.UnmapProgram)
	caddy.RegisterEventHook(pluginName+"-memory", func(event caddy.EventName, _ any) error {
		if event == caddy.InstanceStartupEvent {
			started()
		}
		return nil
	})
	caddyhook.Hold()
	coremain.Run()
	select {}
}
