package certificates

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
)

const maxNames = 100

const hostLabel = `[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?`

var hostName = regexp.MustCompile(`^(\*|` + hostLabel + `)(\.` + hostLabel + `)*\.?$`)

func within(name, zone string) bool { return name == zone || strings.HasSuffix(name, "."+zone) }

// zonesOf returns the tenant's own zone, and then the widest first.
func zonesOf(tenant api.Tenant) []string {
	further := slices.SortedFunc(slices.Values(tenant.FurtherZones), func(a, b string) int { return len(a) - len(b) })
	return append([]string{tenant.Zone}, further...)
}

// checkHostName says why a certificate cannot hold a label or a name.
func checkHostName(text string) error {
	if _, err := netip.ParseAddr(text); err == nil {
		return fault.Usage("%s is an address: give a name here, and addresses with --san", text)
	}
	if len(text) > 254 || !hostName.MatchString(text) {
		return fault.Usage("%.80q is not a host name: use labels of up to 63 ASCII letters, digits and inner hyphens", text)
	}
	return nil
}

// fullNameOf turns a label or a full name into the name as a certificate holds it.
func fullNameOf(tenant api.Tenant, text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "@" {
		return tenant.Zone, nil
	}
	if err := checkHostName(text); err != nil {
		return "", err
	}
	name, absolute := strings.CutSuffix(strings.ToLower(text), ".")
	if slices.ContainsFunc(zonesOf(tenant), func(zone string) bool { return within(name, zone) }) {
		return name, nil
	}
	_, site, _ := strings.Cut(tenant.Zone, ".")
	if absolute || within(name, site) {
		return "", fault.Usage("%s is outside the tenant's zones: use a name in %s", name, tenant.Zone)
	}
	return name + "." + tenant.Zone, nil
}

// fullNameInZones is fullNameOf for a caller with a key file or a service, who has named the zones.
func fullNameInZones(zones []string, text string) (string, error) {
	text = strings.TrimSpace(text)
	if text != "@" {
		if err := checkHostName(text); err != nil {
			return "", err
		}
	}
	name, err := (&records.Publisher{Zones: zones, Discover: true}).Name(text)
	return strings.TrimSuffix(name, "."), err
}

// splitNames sorts a request's words into full names and addresses.
func splitNames(words []string, fullName func(string) (string, error)) (names, addresses []string, err error) {
	if len(words) == 0 || len(words) > maxNames {
		return nil, nil, fault.Usage("a certificate holds 1 to %d names and addresses, and this has %d", maxNames, len(words))
	}
	for i, word := range words {
		if addr, err := netip.ParseAddr(strings.TrimSpace(word)); err == nil && i > 0 {
			addresses = append(addresses, addr.Unmap().String())
			continue
		}
		name, err := fullName(word)
		if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names[1:])
	slices.Sort(addresses)
	return names, slices.Compact(addresses), nil
}

// zoneOf finds the zone that holds all the names. The engine signs for one zone at a time.
func zoneOf(tenant api.Tenant, names []string) (string, error) {
	for _, zone := range zonesOf(tenant) {
		if !slices.ContainsFunc(names, func(name string) bool { return !within(name, zone) }) {
			return zone, nil
		}
	}
	return "", fault.Usage("no one zone holds all of %s: request a certificate for each zone", strings.Join(names, ", "))
}
