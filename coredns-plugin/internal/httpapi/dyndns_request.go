package httpapi

import (
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// maxDynHosts is the protocol's own limit on the names in a request.
const maxDynHosts = 20

var fullHostName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)+\.?$`)

// dynRequest is what a dyndns2 client asks for.
type dynRequest struct {
	// hosts is the client's text. Each gets a line of the reply, even if it is no name.
	hosts []string
	// addresses has one IPv4 address, one IPv6 address, or both in that order.
	addresses []netip.Addr
}

// parseDynRequest reads the query and any form. The answer, if there is one, refuses the whole request.
func parseDynRequest(r *http.Request, source netip.Addr) (dynRequest, *dynAnswer) {
	if r.Method != http.MethodGet && r.Method != http.MethodPost {
		return dynRequest{}, &dynAnswer{"badagent", "use GET or POST"}
	}
	// A browser that was once given the key sends it again by itself, also for an image on somebody else's page.
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		return dynRequest{}, &dynAnswer{"badagent", "another site's page made this request: enter the URL yourself"}
	}
	if r.ParseForm() != nil {
		return dynRequest{}, &dynAnswer{"badagent", fmt.Sprintf("URL-encode the parameters, in at most %d bytes of body", maxDynBody)}
	}
	if strings.EqualFold(r.Form.Get("offline"), "yes") {
		return dynRequest{}, &dynAnswer{"!donator", "there is no offline setting: delete the records instead"}
	}
	hosts := listItems(r.Form["hostname"])
	switch {
	case len(hosts) == 0:
		return dynRequest{}, &dynAnswer{"notfqdn", "give a full name as hostname"}
	case len(hosts) > maxDynHosts:
		return dynRequest{}, &dynAnswer{"numhost", fmt.Sprintf("a request may have %d names: send several", maxDynHosts)}
	}
	addresses, wrong := parseDynAddresses(listItems(slices.Concat(r.Form["myip"], r.Form["myipv6"])))
	if wrong != nil {
		return dynRequest{}, wrong
	}
	if len(addresses) == 0 {
		addresses = []netip.Addr{source}
	}
	return dynRequest{hosts: hosts, addresses: addresses}, nil
}

// listItems splits values at commas. It drops empty items, which a router sends for an address family that it lacks.
func listItems(values []string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(values, ","), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// parseDynAddresses refuses a malformed address. The protocol would take the caller's in its place, and so publish a guess.
func parseDynAddresses(texts []string) (addresses []netip.Addr, wrong *dynAnswer) {
	for _, text := range texts {
		address, err := netip.ParseAddr(text)
		hasZone := address.Zone() != ""
		address = address.Unmap()
		if err != nil || hasZone || address.IsUnspecified() || address.IsMulticast() {
			return nil, &dynAnswer{"badagent", fmt.Sprintf("%+.60q is not the address of a host: correct myip, or leave it out", text)}
		}
		addresses = append(addresses, address)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	addresses = slices.Compact(addresses)
	if len(addresses) > 2 || len(addresses) == 2 && addresses[0].Is4() == addresses[1].Is4() {
		return nil, &dynAnswer{"badagent", "give at most one IPv4 and one IPv6 address"}
	}
	return addresses, nil
}

func parseDynHost(host string) (dnsname.Name, *dynAnswer) {
	name, err := dnsname.Parse(host)
	if err != nil || !fullHostName.MatchString(host) {
		return name, &dynAnswer{"notfqdn", fmt.Sprintf("%+.60q is not a full host name: write it out with its zone", host)}
	}
	return name, nil
}
