// Package caddyhook takes over the addresses of the server blocks that use the plugin, and keeps their sockets through a
// reload. CoreDNS's own listener checks TSIG against keys that are fixed at start, hides the bytes that a signature
// covers, and cuts UDP requests at 512 bytes. So CoreDNS builds its servers as usual, and package transport calls them.
package caddyhook

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	clog "github.com/coredns/coredns/plugin/pkg/log"
	scheme "github.com/coredns/coredns/plugin/pkg/transport"
	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/fastpath"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/guard"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/transport"
)

const pluginName = "tenantzone"

var log = clog.NewWithPlugin(pluginName)

// generation is what one reading of the Corefile asks for.
type generation struct {
	controller *caddy.Controller
	backend    Backend
	blocks     map[int]int // the server blocks that use the plugin, each with the count of plugins before it
	routes     map[endpoint]*transport.Route
}

// endpoint names a socket.
type endpoint struct{ network, address string }

type (
	generationKey struct{}
	guardKey      struct{}
)

// Protect sets the guard of all addresses that c's Corefile claims.
func Protect(c *caddy.Controller, defences guard.Guard) { c.Set(guardKey{}, defences) }

// afterParsing runs claimAddresses once every directive has been read, since some, such as tls, come after this plugin.
var afterParsing = sync.OnceFunc(func() {
	caddy.RegisterParsingCallback("dns", dnsserver.Directives[len(dnsserver.Directives)-1], func(ctx caddy.Context) error {
		g := process.parsing.Swap(nil)
		if g == nil || g.controller.Context() != ctx {
			return nil
		}
		if err := g.claimAddresses(); err != nil {
			return fmt.Errorf("plugin/tenantzone: %w", err)
		}
		return nil
	})
})

// Claim takes over the addresses of c's server block, before the plugin is added to it. All blocks of one Corefile must
// pass the same backend.
func Claim(c *caddy.Controller, backend Backend) {
	dnsserver.GetConfig(c).AllowOpcode(dns.OpcodeUpdate)
	g, ok := c.Get(generationKey{}).(*generation)
	if !ok {
		g = &generation{controller: c, backend: backend, blocks: map[int]int{}, routes: map[endpoint]*transport.Route{}}
		c.Set(generationKey{}, g)
		afterParsing()
		process.parsing.Store(g)
		g.hook(c)
	}
	if c.ServerBlockKeyIndex == 0 { // CoreDNS gives the block's other keys the plugins of the first.
		g.blocks[c.ServerBlockIndex] = len(dnsserver.GetConfig(c).Plugin)
	}
}

// block is the configs of one server block, one for each of its keys.
type block []*dnsserver.Config

// claimAddresses lets CoreDNS build its servers, keeps those of the claimed addresses, and leaves their blocks with no
// address, so that CoreDNS opens no socket for them.
func (g *generation) claimAddresses() error {
	servers, err := g.controller.Context().MakeServers()
	if err != nil {
		return err
	}
	blocks, spares := g.configs()

	// This needs the blocks' addresses, which claimBlocks takes away.
	fastBlocks := map[string][]fastpath.Block{}
	for _, b := range blocks {
		for address := range b.addresses() {
			fastBlocks[address] = g.fastBlocks(blocks, address)
		}
	}
	claimed, addresses, err := g.claimBlocks(blocks)
	if err != nil {
		return err
	}
	if err := checkOverlaps(servers, addresses); err != nil {
		return err
	}
	g.addRoutes(servers, addresses, fastBlocks)

	for _, config := range slices.Concat(blocks...) {
		config.ViewName = "" // CoreDNS sets it again, and would take one that is already there for a second view.
	}
	if len(claimed) == 0 {
		return errors.New("no dns:// or tls:// server block uses tenantzone, so nothing could take an update: add one")
	}
	if !process.mainStays.Load() {
		claimed[0].keepProcessAlive()
	}
	for _, spare := range spares {
		*spare = *claimed[0][0]
	}
	return nil
}

// claimBlocks takes the addresses from the blocks that use the plugin. A block that shares an address with a claimed one
// is claimed too, so it goes round until no more are. Each address comes with a config, one with TLS if there is any.
func (g *generation) claimBlocks(blocks []block) (claimed []block, addresses map[string]*dnsserver.Config, err error) {
	addresses = map[string]*dnsserver.Config{}
	for grown := true; grown; {
		grown = false
		for i, b := range blocks {
			own := b.addresses()
			_, ours := g.blocks[i]
			wanted := ours && slices.ContainsFunc(b, canServe)
			for address := range own {
				wanted = wanted || addresses[address] != nil
			}
			if !wanted || len(own) == 0 {
				continue
			}
			if err := b.check(); err != nil {
				return nil, nil, err
			}
			for address, config := range own {
				if addresses[address] == nil || addresses[address].TLSConfig == nil {
					addresses[address] = config
				}
			}
			b[0].ListenHosts = nil
			claimed = append(claimed, b)
			grown = true
		}
	}
	return claimed, addresses, nil
}

// configs returns every server block. CoreDNS does not list them, and makes a blank config when it is asked for one
// past the end; those are returned as spares, to be filled in so that they serve nothing.
func (g *generation) configs() (blocks []block, spares []*dnsserver.Config) {
	probe := *g.controller
	for probe.ServerBlockIndex = 0; ; probe.ServerBlockIndex++ {
		var b block
		for probe.ServerBlockKeyIndex = 0; ; probe.ServerBlockKeyIndex++ {
			config := dnsserver.GetConfig(&probe)
			if config.Zone == "" {
				spares = append(spares, config)
				break
			}
			b = append(b, config)
		}
		if b == nil {
			return blocks, spares
		}
		blocks = append(blocks, b)
	}
}

func canServe(c *dnsserver.Config) bool {
	return c.Transport == scheme.DNS || c.Transport == scheme.TLS
}

func (b block) addresses() map[string]*dnsserver.Config {
	all := map[string]*dnsserver.Config{}
	for _, config := range b {
		for _, address := range b.addressesOf(config) {
			all[address] = config
		}
	}
	return all
}

// addressesOf spells each address as CoreDNS's servers do. They have been resolved once already.
func (b block) addressesOf(config *dnsserver.Config) (all []string) {
	for _, host := range b[0].ListenHosts {
		if addr, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, config.Port)); err == nil {
			all = append(all, config.Transport+"://"+addr.String())
		}
	}
	return all
}

// check refuses what only CoreDNS's own listener can do.
func (b block) check() error {
	for _, c := range b {
		where := fmt.Sprintf("the server block of %s://%s:%s uses tenantzone or shares an address with it", c.Transport, c.Zone, c.Port)
		switch {
		case !canServe(c):
			return fmt.Errorf("%s, and so can only be dns:// or tls://: give %s:// a block of its own", where, c.Transport)
		case c.Transport == scheme.TLS && c.TLSConfig == nil:
			return fmt.Errorf("%s, and has no certificate: add the tls directive", where)
		case len(c.TsigSecret) > 0:
			return fmt.Errorf("%s, where all keys come from OpenBao: move the tsig plugin to another address", where)
		case c.ProxyProtoConnPolicy != nil:
			return fmt.Errorf("%s, which does not read the PROXY protocol: move proxyproto to another address", where)
		}
	}
	return nil
}

// addRoutes leads the sockets of each claimed address to the server that CoreDNS built for it.
func (g *generation) addRoutes(servers []caddy.Server, claimed map[string]*dnsserver.Config, fastBlocks map[string][]fastpath.Block) {
	defences, _ := g.controller.Get(guardKey{}).(guard.Guard)
	for _, server := range servers {
		address := addressOf(server)
		config := claimed[address]
		if config == nil {
			continue
		}
		hostPort := address[len(config.Transport+"://"):]
		route := &transport.Route{Backend: g.backend, Guard: defences, Blocks: fastBlocks[address]}
		switch server := server.(type) {
		case *dnsserver.Server:
			route.Server = server
			g.routes[endpoint{"udp", hostPort}] = route
			g.routes[endpoint{"tcp", hostPort}] = route
		case *dnsserver.ServerTLS:
			route.Server = server.Server
			route.TLS = config.TLSConfig.Clone()
			route.TLS.NextProtos = append(slices.Clip(route.TLS.NextProtos), "dot") // Transfers need it (RFC 9103 §7.1).
			g.routes[endpoint{"tcp", hostPort}] = route
		}
	}
}

func addressOf(server caddy.Server) string {
	if named, ok := server.(caddy.GracefulServer); ok {
		return named.Address()
	}
	return ""
}

func checkOverlaps(servers []caddy.Server, claimed map[string]*dnsserver.Config) error {
	for ours := range claimed {
		for _, server := range servers {
			if other := addressOf(server); other != ours && overlap(ours, other) {
				return fmt.Errorf("%s and %s overlap, and would split the traffic: give their server blocks the same "+
					"protocol and bind addresses, or different ports", ours, other)
			}
		}
	}
	return nil
}

// overlap reports whether two server addresses could take each other's packets. QUIC uses only UDP, and TLS only TCP.
func overlap(a, b string) bool {
	kindA, hostA, portA, errA := dnsserver.SplitProtocolHostPort(a)
	kindB, hostB, portB, errB := dnsserver.SplitProtocolHostPort(b)
	wildcard := func(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
	apart := kindA == scheme.TLS && (kindB == scheme.QUIC || kindB == scheme.HTTPS3)
	return errA == nil && errB == nil && !apart && portA == portB && (hostA == hostB || wildcard(hostA) || wildcard(hostB))
}

// keepProcessAlive is for a main function that ends with CoreDNS's last listener. It leaves CoreDNS one, on a free
// loopback port, that refuses every request.
func (b block) keepProcessAlive() {
	b[0].ListenHosts = []string{"127.0.0.1"}
	for _, config := range b {
		config.Transport = scheme.DNS
		config.Port = "0"
		config.FilterFuncs = append(config.FilterFuncs, onlyOurs)
	}
}

// onlyOurs passes the requests that came through our own sockets.
func onlyOurs(ctx context.Context, _ *request.Request) bool {
	_, ours := dnsrequest.FromContext(ctx)
	return ours
}
