package libvirt

import "encoding/xml"

type domain struct {
	XMLName xml.Name `xml:"domain"`
	// ID is set while the domain is running.
	ID       string `xml:"id,attr"`
	Name     string `xml:"name"`
	UUID     string `xml:"uuid"`
	NICs     []nic  `xml:"devices>interface"`
	Metadata struct {
		Kcli struct {
			IP string `xml:"ip"`
		} `xml:"kvirt info"`
	} `xml:"metadata"`
}

type nic struct {
	MAC struct {
		Address string `xml:"address,attr"`
	} `xml:"mac"`
	Source struct {
		Network string `xml:"network,attr"`
		Bridge  string `xml:"bridge,attr"`
		Device  string `xml:"dev,attr"`
	} `xml:"source"`
}

// isOn reports whether the NIC names a network, or its bridge.
func (c nic) isOn(n network) bool {
	if c.Source.Network != "" {
		return c.Source.Network == n.Name
	}
	return c.Source.Bridge != "" && c.Source.Bridge == n.Bridge.Name
}

func (d domain) macsOn(n network) []mac {
	var macs []mac
	for _, c := range d.NICs {
		if m, ok := parseMAC(c.MAC.Address); ok && c.isOn(n) {
			macs = append(macs, m)
		}
	}
	return macs
}
