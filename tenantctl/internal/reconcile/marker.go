package reconcile

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

const markerTag = "tenantctl-sync=1"

var ownerForm = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// CheckOwner refuses an owner that is not fit for a marker and a file name.
func CheckOwner(owner string) error {
	if !ownerForm.MatchString(owner) {
		return fault.Usage("owner %.80q: use up to 63 lower-case letters, digits, dots and hyphens, starting with a letter or digit", owner)
	}
	return nil
}

// DefaultOwner differs for each machine, kind of source and place. The host
// name counts too, since clones of one image often share a machine ID.
func DefaultOwner(kind, place string) (string, error) {
	machine, _ := os.ReadFile("/etc/machine-id")
	name, err := os.Hostname()
	if err != nil {
		return "", fault.Usage("this machine's name is unknown: give an owner: %w", err)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", strings.TrimSpace(string(machine)), name, place))
	return fmt.Sprintf("%s-%x", kind, sum[:6]), nil
}

// marker is the TXT record at a name that lists what its owner made: addresses
// there, and the PTRs of addresses. Whatever it does not list is someone else's.
type marker struct {
	owner           string
	addrs, pointers []netip.Addr
}

func (m marker) text() []string {
	text := []string{markerTag, "owner=" + m.owner}
	for _, addr := range sorted(m.addrs) {
		text = append(text, "addr="+addr.String())
	}
	for _, addr := range sorted(m.pointers) {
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
			m.pointers = append(m.pointers, addr)
		}
	}
	if !ownerForm.MatchString(m.owner) || !slices.Equal(m.text(), text) {
		return marker{}, false
	}
	return m, true
}

func sorted(addrs []netip.Addr) []netip.Addr {
	return slices.Compact(slices.SortedFunc(slices.Values(addrs), netip.Addr.Compare))
}
