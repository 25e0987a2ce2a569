package clients_test

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// proxmox replays the requests of Proxmox VE's SDN, as Subnets.pm and Dns/PowerdnsPlugin.pm of pve-network make them.
type proxmox struct {
	powerDNSClient
	ttl int
}

// proxmoxZone is the DNS zone of an SDN zone, which has no final dot.
var proxmoxZone = strings.TrimSuffix(zone, ".")

var proxmoxSection = regexp.MustCompile(`\npowerdns: [a-z][a-z0-9]+\n\turl (\S+)\n\tkey (\S+)\n\tttl (\d+)\n$`)

// proxmox follows the guide, and makes the call with which Proxmox checks a new DNS server.
func (w *httpWorld) proxmox() proxmox {
	w.t.Helper()
	w.shell(w.recipes("Proxmox VE")[0])
	w.awaitFeed()
	section := proxmoxSection.FindStringSubmatch(w.read("dns.cfg"))
	require.NotNil(w.t, section)
	ttl, err := strconv.Atoi(section[3])
	require.NoError(w.t, err)
	p := proxmox{powerDNSClient{w, section[1], section[2], "application/json; charset=UTF-8"}, ttl}
	p.get("", &object{})
	return p
}

// guest is an address that IPAM gives out. Proxmox does not look for its reverse zone, but derives a name from the subnet.
type guest struct{ host, address, reverseZone string }

func (g guest) name() string { return g.host + "." + zone }

func (g guest) rrtype() string {
	if strings.Contains(g.address, ":") {
		return "AAAA"
	}
	return "A"
}

func (g guest) pointer() string {
	name, _ := dns.ReverseAddr(g.address)
	return name
}

func (g guest) isIn(record object) bool { return record["content"] == g.address }

// present checks both zones, and then returns the records of the guest's name as they are sent back: whole.
func (p proxmox) present(g guest) (records []object, ttl int) {
	p.get("/zones/"+proxmoxZone+"?rrsets=false", &object{})
	p.get("/zones/"+g.reverseZone+"?rrsets=false", &object{})
	var content struct {
		RRSets []struct {
			Name, Type string
			TTL        int
			Records    []object
		}
	}
	p.get("/zones/"+proxmoxZone, &content)
	for _, set := range content.RRSets {
		if set.Name == g.name() && set.Type == g.rrtype() {
			return set.Records, set.TTL
		}
	}
	return nil, 0
}

func (p proxmox) replacement(name, rrtype, content string, kept []object) object {
	records := slices.Concat(kept, []object{{"content": content, "disabled": false, "name": name, "type": rrtype}})
	return object{"rrsets": []object{{"name": name, "type": rrtype, "ttl": p.ttl, "changetype": "REPLACE", "records": records}}}
}

func proxmoxDeletion(name, rrtype string) object {
	return object{"rrsets": []object{{"name": name, "type": rrtype, "changetype": "DELETE", "records": []object{}}}}
}

func (p proxmox) add(g guest) {
	records, _ := p.present(g)
	if !slices.ContainsFunc(records, g.isIn) {
		p.patch("/zones/"+proxmoxZone, p.replacement(g.name(), g.rrtype(), g.address, records))
	}
	p.patch("/zones/"+g.reverseZone, p.replacement(g.pointer(), "PTR", g.name(), nil))
}

func (p proxmox) remove(g guest) {
	records, ttl := p.present(g)
	others := slices.DeleteFunc(slices.Clone(records), g.isIn)
	switch {
	case len(others) == len(records):
	case len(others) == 0:
		p.patch("/zones/"+proxmoxZone, proxmoxDeletion(g.name(), g.rrtype()))
	default:
		set := object{"name": g.name(), "type": g.rrtype(), "ttl": ttl, "changetype": "REPLACE", "records": others}
		p.patch("/zones/"+proxmoxZone, object{"rrsets": []object{set}})
	}
	p.patch("/zones/"+g.reverseZone, proxmoxDeletion(g.pointer(), "PTR"))
}

func (w *httpWorld) lookup(name, rrtype string) []string {
	w.t.Helper()
	return tool.Dig(w.t, w.server.Addr(), name, rrtype).Values()
}

func TestProxmoxGivesItsGuestsNamesAndPointers(t *testing.T) {
	t.Parallel()
	guests := []guest{
		{"vm1", "10.20.129.10", "10.in-addr.arpa."},
		{"vm1", "192.168.7.10", "168.192.in-addr.arpa."},
		{"vm1", "fd00:0:0:7::10", "7.0.0.0.0.0.0.0.0.0.0.0.0.0.d.f.ip6.arpa."},
		{"vm2.lab", "172.20.7.10", "16-31.172.in-addr.arpa."},
		{"vm3", "198.51.100.10", "100.51.198.in-addr.arpa."},
	}
	for _, autoPTR := range []bool{false, true} {
		t.Run("auto_ptr="+strconv.FormatBool(autoPTR), func(t *testing.T) {
			t.Parallel()
			networks := "192.168.7.0/24,172.20.7.0/24,198.51.100.0/24,fd00::/56"
			w := newHTTPWorld(t, stack.Fields{"index": 1, "networks": networks, "auto_ptr": autoPTR})
			p := w.proxmox()
			for _, g := range guests {
				p.add(g)
			}
			w.unchangedBy(func() { p.add(guests[0]) })
			for _, g := range guests {
				require.Contains(t, w.lookup(g.name(), g.rrtype()), g.address)
				require.Equal(t, []string{g.name()}, w.lookup(g.pointer(), "PTR"))
				p.remove(g)
				require.NotContains(t, w.lookup(g.name(), g.rrtype()), g.address)
				require.Empty(t, w.lookup(g.pointer(), "PTR"))
			}
			p.remove(guests[0])
			w.holds()
		})
	}
}

func TestProxmoxsReverseZoneDoesNotReachANeighboursAddress(t *testing.T) {
	t.Parallel()
	w := newHTTPWorld(t, stack.Fields{"index": 1})
	_, err := w.site.Operator.Write(t.Context(), "tenants/tother", stack.Fields{"index": 2})
	require.NoError(t, err)
	p, g := w.proxmox(), guest{"vm1", "10.20.130.10", "10.in-addr.arpa."}
	require.Len(t, w.lookup("130.20.10.in-addr.arpa.", "SOA"), 1)

	status, answer := p.try(http.MethodPatch, "/zones/"+g.reverseZone, p.replacement(g.pointer(), "PTR", g.name(), nil))
	require.Equal(t, 4, status/100, answer)
	require.Empty(t, w.lookup(g.pointer(), "PTR"))
}
