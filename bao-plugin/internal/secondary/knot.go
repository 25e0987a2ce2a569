package secondary

import (
	"fmt"
	"net/netip"
	"strings"
)

// knotPeer keeps zones in Knot's journal, so that it needs no folder of its own.
const knotPeer = `key:
  - id: %[1]q
    algorithm: %[2]s
    secret: %[3]q

remote:
  - id: %[1]q
    address: %[4]s@%[5]d
    via: %[6]s
    key: %[1]q

acl:
  - id: %[1]q
    key: %[1]q
    action: [notify, query]

template:
  - id: %[1]q
    master: %[1]q
    acl: %[1]q
    zonefile-load: none
    zonefile-sync: -1
    journal-content: all
`

// knotCatalog lets the primary ask for the catalog's serial, which Knot tells only those who may transfer it.
const knotCatalog = `
acl:
  - id: %[2]q
    key: %[1]q
    action: [notify, transfer]

zone:
  - domain: %[2]q
    template: %[1]q
    acl: %[2]q
    catalog-role: interpret
    catalog-template: %[1]q
`

func (s Setup) knot(primary netip.AddrPort) string {
	var text strings.Builder
	peer := s.Peer
	fmt.Fprintf(&text, knotPeer, peer.KeyName, peer.Algorithm, peer.EncodedSecret(), primary.Addr(), primary.Port(), peer.Addr())
	if s.followsCatalog() {
		fmt.Fprintf(&text, knotCatalog, peer.KeyName, s.Zones[0].Absolute())
		return text.String()
	}
	text.WriteString("\nzone:\n")
	for _, zone := range s.Zones {
		fmt.Fprintf(&text, "  - domain: %q\n    template: %q\n", zone.Absolute(), peer.KeyName)
	}
	return text.String()
}
