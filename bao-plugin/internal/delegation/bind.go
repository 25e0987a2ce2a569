package delegation

import (
	"fmt"
	"slices"
	"strings"
)

// BIND returns zone statements and trust anchors for a BIND resolver. Either kind of zone gets past the built-in empty zones.
func BIND(zones []Zone) string {
	var out strings.Builder
	out.WriteString("# " + banner)
	for _, zone := range zones {
		fmt.Fprintf(&out, "zone %q {\n", zone.Name.Absolute())
		if slices.ContainsFunc(zone.Pool.Addresses, onOtherPort) {
			out.WriteString("\t# A stub zone asks only port 53. Forwarding follows no delegation out of this zone.\n")
			out.WriteString("\ttype forward;\n\tforward only;\n\tforwarders {")
			for _, address := range zone.Pool.Addresses {
				fmt.Fprintf(&out, " %s port %d;", address.Host, address.PortOrDefault())
			}
		} else {
			// The empty list turns the resolver's own forwarders off, which would be asked first.
			out.WriteString("\ttype static-stub;\n\tforwarders { };\n\tserver-addresses {")
			for _, address := range zone.Pool.Addresses {
				fmt.Fprintf(&out, " %s;", address.Host)
			}
		}
		out.WriteString(" };\n};\n")
	}
	writeBINDAnchors(&out, zones)
	if needAliases(zones) {
		writeBINDPolicyZone(&out)
	}
	return out.String()
}

// BINDOptions returns what the resolver needs inside its options, where BIND takes no zone statement.
func BINDOptions(zones []Zone) string {
	var out strings.Builder
	writeBINDExceptions(&out, zones)
	if needAliases(zones) {
		writeBINDPolicy(&out)
	}
	return out.String()
}
