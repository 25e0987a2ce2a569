package delegation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Records returns the NS and DS records for a parent zone, and the CNAMEs into classless zones, in zone-file syntax, and what
// the operator must know of them. If parent is no name it covers all parents, in groups. With glue it adds the addresses of name
// servers inside the parent.
func Records(zones []Zone, parent hostname.Name, glue bool) (text string, warnings []string) {
	groups := map[string][]Zone{}
	for _, zone := range zones {
		// The engine does not know where the site's own zones are cut, so it groups by the name one label up.
		_, above, _ := strings.Cut(zone.Name.String(), ".")
		group := cmp.Or(zone.Inside.String(), parent.String(), above)
		if !zone.Automatic && (parent.IsZero() || group == parent.String()) {
			groups[group] = append(groups[group], zone)
		}
	}
	var out strings.Builder
	out.WriteString("; " + banner)
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		fmt.Fprintf(&out, "\n; For the zone that holds %s.\n", group)
		pools := map[string]*site.Pool{}
		for _, zone := range groups[group] {
			pools[zone.Pool.Name] = zone.Pool
			for _, server := range zone.Pool.Nameservers {
				fmt.Fprintf(&out, "%s %.0f IN NS %s\n", zone.Name.Absolute(), zone.Pool.TTL.Seconds(), server.Absolute())
			}
			out.WriteString(zone.DS())
			writeAliases(&out, zone, "")
		}
		for _, name := range slices.Sorted(maps.Keys(pools)) {
			if glue {
				writeGlue(&out, pools[name], group)
			}
			if slices.ContainsFunc(pools[name].Addresses, onOtherPort) {
				warning := fmt.Sprintf("pool %s has an address on a port other than 53, which no referral can name: "+
					"serve port 53, or use format unbound or bind", name)
				fmt.Fprintf(&out, "; Warning: %s.\n", warning)
				warnings = append(warnings, warning)
			}
		}
	}
	slices.Sort(warnings)
	return out.String(), slices.Compact(warnings)
}

// writeGlue gives each name server every address, because a pool does not say which is whose.
func writeGlue(out *strings.Builder, pool *site.Pool, parent string) {
	for _, server := range pool.Nameservers {
		if !strings.HasSuffix("."+server.String(), "."+parent) {
			continue
		}
		for _, address := range slices.DeleteFunc(slices.Clone(pool.Addresses), onOtherPort) {
			kind := "A"
			if strings.Contains(address.Host, ":") {
				kind = "AAAA"
			}
			fmt.Fprintf(out, "%s %.0f IN %s %s\n", server.Absolute(), pool.TTL.Seconds(), kind, address.Host)
		}
	}
}
