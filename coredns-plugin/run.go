package tenantzone

import (
	"github.com/coredns/coredns/coremain"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/listener"
)

// Run is coremain.Run for a main function that includes this plugin. It never returns: a signal ends the process.
//
// coremain.Run works too, but it returns when CoreDNS has no listener of its own. The plugin then keeps one open for
// it, on a free loopback port, that refuses every request.
func Run() {
	listener.Hold()
	coremain.Run()
	select {}
}
