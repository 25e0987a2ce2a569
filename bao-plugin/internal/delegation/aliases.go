package delegation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/reverse"
)

// BIND's configuration holds no records, and a zone for the whole /24 would hide the addresses that no tenant has. So BIND
// gets the CNAMEs as a response policy zone, which answers for just the names that it lists.
const (
	policyZone = "aliases.tenantzone.invalid."
	policyFile = "tenants-aliases.db"
)

// aliases returns the CNAMEs that lead into the zone if it is a classless one (RFC 2317).
func (z Zone) aliases() []reverse.Alias { return reverse.Aliases(z.wireName()) }

func needAliases(zones []Zone) bool {
	return slices.ContainsFunc(zones, func(zone Zone) bool { return len(zone.aliases()) > 0 })
}

// writeAliases writes a zone's CNAMEs in zone-file syntax, with a suffix after each owner.
func writeAliases(out *strings.Builder, zone Zone, suffix string) {
	for _, alias := range zone.aliases() {
		fmt.Fprintf(out, "%s%s %.0f IN CNAME %s\n", alias.Name, suffix, zone.Pool.TTL.Seconds(), alias.Target)
	}
}

// writeUnboundAliases writes lines for a server clause. Unbound follows a CNAME of its local data only at the top of a
// redirect zone, so each address gets one.
func writeUnboundAliases(out *strings.Builder, zone Zone) {
	for i, alias := range zone.aliases() {
		if i == 0 {
			fmt.Fprintf(out, "\t# These lead into %s (RFC 2317).\n", zone.Name)
		}
		fmt.Fprintf(out, "\tlocal-zone: \"%[1]s\" redirect\n\tlocal-data: \"%[1]s %.0[2]f IN CNAME %[3]s\"\n",
			alias.Name, zone.Pool.TTL.Seconds(), alias.Target)
	}
}

// BINDAliases returns the zone file that BIND's statements name if there is a classless zone, and what the operator must
// know of it. Otherwise it returns nothing.
func BINDAliases(zones []Zone) (file string, warnings []string) {
	if !needAliases(zones) {
		return "", nil
	}
	var out strings.Builder
	out.WriteString("; " + banner)
	out.WriteString("@ 3600 IN SOA localhost. nobody.invalid. 1 3600 1200 604800 60\n@ 3600 IN NS localhost.\n")
	for _, zone := range zones {
		writeAliases(&out, zone, policyZone)
	}
	return out.String(), []string{"networks smaller than a /24 resolve only with their CNAMEs: save the field aliases as " +
		policyFile + " in BIND's directory and include options, or give the pool a site zone above them"}
}

// writeBINDPolicyZone writes the statement that loads the file of BINDAliases.
func writeBINDPolicyZone(out *strings.Builder) {
	out.WriteString("# The CNAMEs of networks smaller than a /24 (RFC 2317). Save the field aliases as this file, and include options.\n")
	fmt.Fprintf(out, "zone %q {\n\ttype primary;\n\tfile %q;\n\tallow-transfer { none; };\n};\n", policyZone, policyFile)
}

// writeBINDPolicy writes the option that puts the file of BINDAliases in force. Without its last two settings BIND would
// first look the ordinary name up, which fails at a site that is offline.
func writeBINDPolicy(out *strings.Builder) {
	out.WriteString("# The CNAMEs of networks smaller than a /24 (RFC 2317).\n")
	fmt.Fprintf(out, "response-policy { zone %q log no add-soa no max-policy-ttl 3600; } ", policyZone)
	out.WriteString("break-dnssec yes qname-wait-recurse no;\n")
}
