package homepage

import (
	"fmt"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
	"github.com/tenantzone/tenantzone/tenantctl/internal/status"
)

// health says whether the tenant's names resolve.
type health struct {
	Tone, Title, Text string
	// Steps is the way that a change takes to a client. It is empty if nothing was checked.
	Steps    []step
	Problems []string
}

// step has no Tone if it was not checked.
type step struct{ Tone, Icon, Title, Text string }

func unchecked(title, text string) health { return health{Tone: "warn", Title: title, Text: text} }

// healthOf takes a glance at some of zoneCount zones.
func healthOf(glance status.Glance, zoneCount int) health {
	var h health
	primary, servers, resolver := h.primaryStep(glance), h.serversStep(glance), h.resolverStep(glance)
	h.Steps = []step{primary, servers, resolver}
	h.Problems = h.Problems[:min(len(h.Problems), mostRows)]
	switch {
	case primary.Tone == "bad":
		h.Tone, h.Title = "bad", "The DNS server is not available"
		h.Text = "Records cannot be changed, and names may not resolve. Try again in a moment, or tell the operator."
	case primary.Tone == "warn":
		h.Tone, h.Title = "warn", "Some zones could not be checked"
		h.Text = "A new zone takes a few seconds to appear. If this lasts, tell the operator."
	case servers.Tone == "bad" || servers.Tone == "warn":
		h.Tone, h.Title = servers.Tone, "A name server is not up to date"
		h.Text = "Clients that ask it get old answers, or none. If this lasts, tell the operator."
	case resolver.Tone == "bad":
		h.Tone, h.Title = "bad", "The resolver does not lead to all your zones"
		h.Text = "Its clients cannot find those names. Ask the operator to delegate the zones to the name servers."
	case resolver.Tone == "warn":
		h.Tone, h.Title = "warn", "The resolver could not be asked"
		h.Text = "The name servers have your zones, but clients may not find them. If this lasts, tell the operator."
	case resolver.Tone == "":
		h.Tone, h.Title, h.Text = "ok", "Your names are served", "Every name server has your latest change."
	default:
		h.Tone, h.Title = "ok", "Your names resolve"
		h.Text = "Every name server has your latest change, and the resolver leads to your zones."
	}
	if len(glance.Zones) < zoneCount {
		h.Text += fmt.Sprintf(" The first %d of %s were checked.", len(glance.Zones), web.Count(zoneCount, "zone"))
	}
	return h
}

func (h *health) primaryStep(glance status.Glance) step {
	var failures []string
	for _, zone := range glance.Zones {
		if zone.Err != nil {
			failures = append(failures, fmt.Sprintf("%s: %v", bare(zone.Zone.Zone), zone.Err))
		}
	}
	s := step{"ok", "edit", "Primary", "Answers for " + web.Count(len(glance.Zones)-len(failures), "zone")}
	if len(failures) > 0 {
		s.Tone = "warn"
	}
	if len(failures) == len(glance.Zones) {
		s.Tone, s.Text = "bad", "Gives no answer"
		failures = failures[:min(len(failures), 1)] // They all have one cause.
	}
	h.Problems = append(h.Problems, failures...)
	return s
}

func (h *health) serversStep(glance status.Glance) step {
	all, lagging := map[string]bool{}, map[string]bool{}
	for _, zone := range glance.Zones {
		for _, server := range zone.Servers {
			all[server.Address] = true
			if server.State != propagation.Current && !lagging[server.Address] {
				lagging[server.Address] = true
				h.Problems = append(h.Problems, fmt.Sprintf("%s: %s", bare(zone.Zone.Zone), server))
			}
		}
	}
	s := step{"ok", "server", "Name servers", fmt.Sprintf("%d of %d up to date", len(all)-len(lagging), len(all))}
	switch {
	case len(all) == 0:
		s.Tone, s.Text = "", "Not asked"
	case len(lagging) == len(all):
		s.Tone = "bad"
	case len(lagging) > 0:
		s.Tone = "warn"
	}
	return s
}

func (h *health) resolverStep(glance status.Glance) step {
	s := step{"", "globe", "Resolver", "Not asked"}
	if glance.ResolverErr != nil {
		h.Problems = append(h.Problems, glance.ResolverErr.Error())
		s.Tone, s.Text = "warn", "Gives no answer"
	}
	if glance.Resolver == "" {
		return s
	}
	asked, missed := 0, 0
	for _, zone := range glance.Zones {
		if zone.Err == nil {
			asked++
		}
		if zone.Miss != nil {
			missed++
			h.Problems = append(h.Problems, fmt.Sprintf("%s: from %s comes %s", bare(zone.Zone.Zone), glance.Resolver, zone.Miss.Got))
		}
	}
	s.Tone, s.Text = "ok", fmt.Sprintf("Finds %d of %s", asked-missed, web.Count(asked, "zone"))
	if missed > 0 {
		s.Tone = "bad"
	}
	return s
}

func stateOf(zone status.ZoneGlance, glance status.Glance) web.Toned {
	switch {
	case zone.Err != nil:
		return web.Toned{Tone: "bad", Text: "No answer"}
	case zone.Miss != nil:
		return web.Toned{Tone: "bad", Text: "Does not resolve"}
	case len(zone.Lagging()) > 0:
		return web.Toned{Tone: "warn", Text: "Lags"}
	case glance.Resolver == "":
		return web.Toned{Tone: "ok", Text: "Served"}
	}
	return web.Toned{Tone: "ok", Text: "Resolves"}
}

func bare(name string) string { return strings.TrimSuffix(name, ".") }
