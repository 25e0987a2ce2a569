package secondary

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
)

// longestFile leaves room for what BIND adds to a file's name, within the usual limit of 255 bytes.
const longestFile = 200

func (s Setup) bind(primary netip.AddrPort) string {
	var text strings.Builder
	text.WriteString(s.Peer.File())
	for _, zone := range s.Zones {
		lines := append([]string{
			"type secondary;",
			fmt.Sprintf("file %q;", fileName(zone)),
			"primaries " + s.bindPrimaries(primary) + ";",
		}, s.bindAccess()...)
		if s.followsCatalog() {
			// The primary asks for the serial, to learn how far the peer has come.
			lines = append(lines, fmt.Sprintf("allow-query { key %q; };", s.Peer.KeyName), "notify no;")
		}
		fmt.Fprintf(&text, "zone %q {\n\t%s\n};\n", zone, strings.Join(lines, "\n\t"))
	}
	return text.String()
}

// bindOptions holds the rules of access too, because a catalog's members take theirs from options.
func (s Setup) bindOptions(primary netip.AddrPort) string {
	if !s.followsCatalog() {
		return ""
	}
	return fmt.Sprintf("catalog-zones {\n\tzone %q default-primaries %s min-update-interval 1;\n};\n%s\n",
		s.Zones[0], s.bindPrimaries(primary), strings.Join(s.bindAccess(), "\n"))
}

func (s Setup) bindPrimaries(primary netip.AddrPort) string {
	return fmt.Sprintf("{ %s port %d key %q; }", primary.Addr(), primary.Port(), s.Peer.KeyName)
}

func (s Setup) bindAccess() []string {
	source := "transfer-source"
	if s.Peer.Addr().Is6() {
		source += "-v6"
	}
	return []string{
		fmt.Sprintf("%s %s;", source, s.Peer.Addr()),
		fmt.Sprintf("allow-notify { key %q; };", s.Peer.KeyName),
		"allow-transfer { none; };",
	}
}

func fileName(zone hostname.Name) string {
	if len(zone.String()) > longestFile {
		return fmt.Sprintf("%x.db", sha256.Sum256([]byte(zone.String())))
	}
	return zone.String() + ".db"
}
