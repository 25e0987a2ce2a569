package caddyhook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/fastpath"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/standin"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/transport"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// This file decides, for each server block, whether the fast path may skip its plugins.

// passive is the plugins that neither change nor answer a plain query. The fast path counts in the place of prometheus.
var passive = []string{"cancel", "chaos", "errors", "nsid", "prometheus"}

// output has what the fast path logs. It outlives reloads, so that lines keep their order.
var output = standin.NewOutput()

type fastPathOffKey struct{}

// DisableFastPath sends every query of c's Corefile down the plugin chain.
func DisableFastPath(c *caddy.Controller) { c.Set(fastPathOffKey{}, true) }

// fastBlocks describes the zones of all server blocks on an address, deepest first.
func (g *generation) fastBlocks(blocks []block, address string) []fastpath.Block {
	byZone := map[string]fastpath.Block{}
	for i, b := range blocks {
		for _, config := range b {
			if !slices.Contains(b.addressesOf(config), address) {
				continue
			}
			var described fastpath.Block
			if earlier, ours := g.blocks[i]; ours {
				described = g.inspectPlugins(config, address, earlier)
			}
			if first, shared := byZone[config.Zone]; shared { // Only a view can tell two blocks of one zone apart.
				described = fastpath.Block{Obstacles: cmp.Or(first.Obstacles, described.Obstacles, "view")}
			}
			byZone[config.Zone] = described
		}
	}
	var all []fastpath.Block
	for text, described := range byZone {
		zone, err := dnsname.Parse(text)
		if err != nil {
			return nil
		}
		described.Zone = zone
		all = append(all, described)
	}
	slices.SortFunc(all, func(a, b fastpath.Block) int { return cmp.Or(len(b.Zone)-len(a.Zone), cmp.Compare(a.Zone, b.Zone)) })
	return all
}

// inspectPlugins looks at the plugins that a query meets before it comes to ours. earlier is how many there are.
func (g *generation) inspectPlugins(config *dnsserver.Config, address string, earlier int) (described fastpath.Block) {
	var active []string
	handlers := config.Handlers()
	if taps := standin.Taps(config.Handler("dnstap")); len(taps) > 1 {
		earlier -= len(taps) - 1
	}
	standIn := standin.New(address, output)
	for i, h := range handlers[:min(earlier, len(handlers))] {
		name := h.Name()
		if counter, ok := h.(interface{ ZoneNames() []string }); ok && name == "prometheus" {
			described.ZoneLabel = cmp.Or(plugin.Zones(counter.ZoneNames()).Matches(config.Zone), ".")
			described.PluginLabel = pluginName // prometheus names the plugin that follows it.
			if i+1 < earlier {
				described.PluginLabel = handlers[i+1].Name()
			}
		}
		// Handlers leaves out a plugin that is not named after its directive, and ours then comes too early in the list.
		if name == pluginName {
			active = append(active, "another plugin")
			break
		}
		if slices.Contains(passive, name) {
			continue
		}
		if err := standIn.Add(h); err != nil {
			active = append(active, err.Error())
		}
		described.StandIn = standIn
	}
	if len(config.FilterFuncs) > 0 {
		active = append(active, "view")
	}
	described.Obstacles = strings.Join(active, ", ")
	described.Fast = len(active) == 0 && g.controller.Get(fastPathOffKey{}) == nil
	return described
}

// logObstacles logs where a plugin keeps the fast path off.
func logObstacles(r *transport.Route) {
	for _, b := range r.Blocks {
		if b.Obstacles != "" {
			log.Infof("the fast path is off for %s on %s: %s must see each query", b.Zone, r.Server.Address(), b.Obstacles)
		}
	}
}
