package listener

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// lane is the names at and below the zone of one server block's key, on one address.
type lane struct {
	zone dnsname.Name
	// fast means that a plain query may skip the block's chain. why says what stands in the way, if the block is ours.
	fast bool
	why  string
	// The labels that prometheus would count under, or empty if the block has none. It names the plugin that follows it.
	zoneLabel, pluginLabel string
}

// passive is the plugins that neither change nor answer a plain query. prometheus is stood in for.
var passive = []string{"cancel", "chaos", "errors", "nsid", "prometheus"}

type slowKey struct{}

// DisableFastPath sends every query of c's Corefile down the plugin chain.
func DisableFastPath(c *caddy.Controller) { c.Set(slowKey{}, true) }

// lanes returns those of an address, deepest first, so that the first to hold a name is the one that CoreDNS would pick.
func (g *generation) lanes(blocks []block, address string) (lanes []lane) {
	byZone := map[string]lane{}
	for i, b := range blocks {
		for _, config := range b {
			if !slices.Contains(b.addressesOf(config), address) {
				continue
			}
			l := lane{}
			if earlier, ours := g.blocks[i]; ours {
				l = g.judge(config, earlier)
			}
			if first, shared := byZone[config.Zone]; shared { // views tell them apart
				l = lane{why: cmp.Or(first.why, l.why, "view")}
			}
			byZone[config.Zone] = l
		}
	}
	for text, l := range byZone {
		var err error
		if l.zone, err = dnsname.Parse(text); err != nil {
			return nil
		}
		lanes = append(lanes, l)
	}
	slices.SortFunc(lanes, func(a, b lane) int { return cmp.Or(len(b.zone)-len(a.zone), cmp.Compare(a.zone, b.zone)) })
	return lanes
}

// judge looks at the plugins that a query meets before it comes to ours, which are so many.
func (g *generation) judge(config *dnsserver.Config, earlier int) (l lane) {
	var active []string
	handlers := config.Handlers()
	for i, h := range handlers[:min(earlier, len(handlers))] {
		name := h.Name()
		if counter, ok := h.(interface{ ZoneNames() []string }); ok && name == "prometheus" {
			l.zoneLabel, l.pluginLabel = cmp.Or(plugin.Zones(counter.ZoneNames()).Matches(config.Zone), "."), pluginName
			if i+1 < earlier {
				l.pluginLabel = handlers[i+1].Name()
			}
		}
		if name == pluginName { // Handlers leaves out a plugin that is not named after its directive
			active = append(active, "another plugin")
			break
		}
		if !slices.Contains(passive, name) {
			active = append(active, name)
		}
	}
	if len(config.FilterFuncs) > 0 {
		active = append(active, "view")
	}
	l.why = strings.Join(active, ", ")
	l.fast = len(active) == 0 && g.controller.Get(slowKey{}) == nil
	return l
}

// tellLanes logs where a plugin keeps the fast path off.
func (r *route) tellLanes() {
	for _, l := range r.lanes {
		if l.why != "" {
			log.Infof("the fast path is off for %s on %s: %s must see each query", l.zone, r.server.Address(), l.why)
		}
	}
}
