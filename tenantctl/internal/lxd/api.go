package lxd

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/nat"
)

type network struct {
	Name    string            `json:"name"`
	Type    string            `json:"type"`
	Managed bool              `json:"managed"`
	Status  string            `json:"status"`
	Config  map[string]string `json:"config"`
}

// hasLeases is false for the networks whose leases the daemon refuses to list.
func (n network) hasLeases() bool {
	return n.Managed && (n.Type == "bridge" || n.Type == "ovn") && n.Status != "Pending" && n.Status != "Errored"
}

func (n network) hidden() nat.Families {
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

// macsOn has an entry for each of the instance's NICs on a network, which is empty if it has no MAC yet.
func (i instance) macsOn(network string) []string {
	var macs []string
	for name, device := range i.Devices {
		if device["type"] == "nic" && cmp.Or(device["network"], device["parent"]) == network {
			macs = append(macs, canonicalMAC(cmp.Or(device["hwaddr"], i.Config["volatile."+name+".hwaddr"])))
		}
	}
	return macs
}

type lease struct {
	Type     string `json:"type"`
	Hostname string `json:"hostname"`
	MAC      string `json:"hwaddr"`
	Address  string `json:"address"`
}

type instanceState struct {
	Network map[string]struct {
		MAC       string `json:"hwaddr"`
		Addresses []struct {
			Address string `json:"address"`
		} `json:"addresses"`
	} `json:"network"`
}

// holds tells whether a NIC with one of the MACs has addr.
func (s instanceState) holds(addr netip.Addr, macs []string) bool {
	for _, nic := range s.Network {
		if mac := canonicalMAC(nic.MAC); mac == "" || !slices.Contains(macs, mac) {
			continue
		}
		for _, a := range nic.Addresses {
			if held, err := netip.ParseAddr(a.Address); err == nil && held == addr {
				return true
			}
		}
	}
	return false
}

// canonicalMAC is empty for what is no MAC.
func canonicalMAC(text string) string {
	mac, _ := net.ParseMAC(text)
	return mac.String()
}
