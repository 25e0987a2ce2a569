package lxd

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/nat"
)

type network struct {
	Name    string            `json:"name"`
	Type    string            `json:"type"`
	Managed bool              `json:"managed"`
	Status  string            `json:"status"`
	Config  map[string]string `json:"config"`

	// readErr is set for a network of which only the name is known.
	readErr error
}

// configWithheld is true for a client that may not edit the network. A bridge or OVN network always has some settings.
func (n network) configWithheld() bool { return len(n.Config) == 0 }

// subnet is the network's own address in addr's family, with the length of its prefix. It is invalid if there is none.
func (n network) subnet(addr netip.Addr) netip.Prefix {
	key := "ipv6.address"
	if addr.Is4() {
		key = "ipv4.address"
	}
	subnet, _ := netip.ParsePrefix(n.Config[key])
	return subnet
}

// mayHave is false for an address that is known to be on another network.
func (n network) mayHave(addr netip.Addr) bool {
	return n.configWithheld() || n.subnet(addr).Contains(addr)
}

// hasLeases is false for the networks whose leases the daemon refuses to list.
func (n network) hasLeases() bool {
	return n.Managed && (n.Type == "bridge" || n.Type == "ovn") && n.Status != "Pending" && n.Status != "Errored"
}

func (n network) behindNAT() nat.Families {
	hidden := nat.None
	for key, family := range map[string]nat.Families{"ipv4.nat": nat.IPv4, "ipv6.nat": nat.IPv6} {
		if slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(n.Config[key])) {
			hidden |= family
		}
	}
	return hidden
}

type instance struct {
	Name    string                       `json:"name"`
	Status  string                       `json:"status"`
	Config  map[string]string            `json:"expanded_config"`
	Devices map[string]map[string]string `json:"expanded_devices"`
}

// unreadable is true of an instance whose cluster member is away: it is listed, but without its devices.
func (i instance) unreadable() bool { return i.Status == "Error" && len(i.Devices) == 0 }

func (i instance) stopped() bool { return i.Status == "Stopped" }

// nic is a network device of an instance.
type nic struct {
	instance instance
	// network is the name of a managed network, or else that of any interface of the host.
	network string
	managed bool
	// mac is empty if the NIC has none yet.
	mac    string
	static []netip.Addr
}

func (i instance) nics() []nic {
	var nics []nic
	for _, name := range slices.Sorted(maps.Keys(i.Devices)) {
		device := i.Devices[name]
		found := nic{
			instance: i, network: cmp.Or(device["network"], device["parent"]), managed: device["network"] != "",
			mac: canonicalMAC(cmp.Or(device["hwaddr"], i.Config["volatile."+name+".hwaddr"])),
		}
		for _, key := range []string{"ipv4.address", "ipv6.address"} {
			if addr, err := netip.ParseAddr(device[key]); err == nil {
				found.static = append(found.static, addr)
			}
		}
		if device["type"] == "nic" && found.network != "" {
			nics = append(nics, found)
		}
	}
	return nics
}

type lease struct {
	Type     string     `json:"type"`
	Hostname string     `json:"hostname"`
	MAC      string     `json:"hwaddr"`
	Address  netip.Addr `json:"address"`
}

type instanceState struct {
	Network map[string]struct {
		MAC       string `json:"hwaddr"`
		Addresses []struct {
			Address string `json:"address"`
		} `json:"addresses"`
	} `json:"network"`
}

// addressesOf lists what the daemon sees on the NIC with a MAC. The guest decides what that is.
func (s instanceState) addressesOf(mac string) []netip.Addr {
	var addrs []netip.Addr
	for _, name := range slices.Sorted(maps.Keys(s.Network)) {
		if mac == "" || canonicalMAC(s.Network[name].MAC) != mac {
			continue
		}
		for _, a := range s.Network[name].Addresses {
			if addr, err := netip.ParseAddr(a.Address); err == nil {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs
}

// canonicalMAC is empty for what is no MAC.
func canonicalMAC(text string) string {
	mac, _ := net.ParseMAC(text)
	return mac.String()
}
