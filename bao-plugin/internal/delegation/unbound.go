package delegation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
)

// Unbound returns a file for Unbound to include. It ends inside a server clause, so that it can be included from
// within one as well as at the top level.
func Unbound(zones []Zone) string {
	var out strings.Builder
	out.WriteString("# " + banner)
	loopback := false
	for _, zone := range zones {
		kind := "stub"
		if zone.Site && slices.ContainsFunc(zone.Pool.Addresses, onOtherPort) {
			kind = "forward" // Below a stub, Unbound would go on to a tenant's name servers, on port 53.
		}
		fmt.Fprintf(&out, "%s-zone:\n\tname: %q\n", kind, zone.Name.Absolute())
		for _, address := range zone.Pool.Addresses {
			fmt.Fprintf(&out, "\t%s-addr: %s@%d\n", kind, address.Host, address.PortOrDefault())
		}
		loopback = loopback || slices.ContainsFunc(zone.Pool.Addresses, network.Endpoint.IsLoopback)
	}
	out.WriteString("server:\n")
	if loopback {
		out.WriteString("\t# A pool is on a loopback address, which Unbound would not ask.\n\tdo-not-query-localhost: no\n")
	}
	if len(zones) > 0 {
		out.WriteString("\t# Each zone gets past the built-in empty zones, may hold private addresses, and is validated if signed.\n")
	}
	for _, zone := range zones {
		// transparent, because nodefault lifts a built-in zone only by its exact name, and not a zone below it.
		fmt.Fprintf(&out, "\tlocal-zone: %[1]q transparent\n\tprivate-domain: %[1]q\n", zone.Name.Absolute())
		writeUnboundTrust(&out, zone)
	}
	for _, zone := range zones {
		writeUnboundAliases(&out, zone)
	}
	return out.String()
}
