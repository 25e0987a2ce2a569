package syncer

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

const markerTag = "tenantctl-sync=1"

var ownerForm = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// Owner checks the owner that was given, or else returns the default. That differs for each machine and source. It also
// differs for each --zone, so that two runs which publish one source in two zones do not take each other's names for stale.
func Owner(s settings.Settings, source Info, given string) (string, error) {
	if ownerForm.MatchString(given) {
		return given, nil
	}
	if given != "" {
		return "", fault.Usage("owner %.80q: use up to 63 lower-case letters, digits, dots and hyphens, starting with a letter or digit",
			given)
	}
	place := source.Place
	if len(s.Zones) > 0 {
		place += "\n" + strings.ToLower(strings.TrimSuffix(s.Zones[0], "."))
	}
	// The zone's ID does not count, since it has to be added when a second zone of that name appears.
	if s.Provider.IsService() {
		place += "\n" + string(s.Provider)
	}
	// The host name counts too, since clones of one image often share a machine ID, and some machines have none.
	machine, _ := os.ReadFile("/etc/machine-id")
	name, err := os.Hostname()
	if err != nil {
		return "", fault.Usage("this machine's name is unknown: give an owner: %w", err)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", strings.TrimSpace(string(machine)), name, place))
	return fmt.Sprintf("%s-%x", source.Kind, sum[:6]), nil
}

// marker is the TXT record at a name that lists what its owner made: addresses
// there, and the PTRs of addresses. Whatever it does not list is someone else's.
type marker struct {
	owner       string
	addrs, ptrs []netip.Addr
}

// joined returns all that an owner's markers at a name list, or nil if there are none. There are two while a change that is not
// atomic is under way, and after one has failed.
func joined(markers []marker) *marker {
	if len(markers) == 0 {
		return nil
	}
	all := marker{owner: markers[0].owner}
	for _, m := range markers {
		all.addrs = append(all.addrs, m.addrs...)
		all.ptrs = append(all.ptrs, m.ptrs...)
	}
	return &all
}

func (m marker) empty() bool { return len(m.addrs)+len(m.ptrs) == 0 }

func (m marker) text() []string {
	text := []string{markerTag, "owner=" + m.owner}
	for _, addr := range sorted(m.addrs) {
		text = append(text, "addr="+addr.String())
	}
	for _, addr := range sorted(m.ptrs) {
		text = append(text, "ptr="+addr.String())
	}
	return text
}

// parseMarker takes only what text writes, so a marker that a person has edited is theirs.
func parseMarker(text []string) (m marker, ok bool) {
	for _, field := range text {
		key, value, _ := strings.Cut(field, "=")
		addr, err := netip.ParseAddr(value)
		switch {
		case key == "owner":
			m.owner = value
		case key == "addr" && err == nil:
			m.addrs = append(m.addrs, addr)
		case key == "ptr" && err == nil:
			m.ptrs = append(m.ptrs, addr)
		}
	}
	if !ownerForm.MatchString(m.owner) || !slices.Equal(m.text(), text) {
		return marker{}, false
	}
	return m, true
}

func markerIn(rr dns.RR) (marker, bool) {
	if txt, ok := rr.(*dns.TXT); ok {
		return parseMarker(txt.Txt)
	}
	return marker{}, false
}

func sorted(addrs []netip.Addr) []netip.Addr {
	return slices.Compact(slices.SortedFunc(slices.Values(addrs), netip.Addr.Compare))
}
