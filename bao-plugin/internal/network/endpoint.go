package network

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const dnsPort = 53

// Endpoint is where a DNS server listens.
type Endpoint struct {
	Host string `json:"host"`
	// Port is 0 when none was given, so that an endpoint reads back as it was written.
	Port uint16 `json:"port,omitempty"`
}

// ParseAddress reads ip[:port].
func ParseAddress(text string) (Endpoint, error) {
	addrPort, err := netip.ParseAddrPort(text)
	if err != nil {
		bare := text
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			bare = text[1 : len(text)-1]
		}
		addr, err := netip.ParseAddr(bare)
		if err != nil {
			return Endpoint{}, refusal.Invalid("%s is not an IP address: "+
				"write it like 10.20.99.30, 10.20.99.30:5353 or [2001:db8::1]:5353", refusal.Quote(text))
		}
		addrPort = netip.AddrPortFrom(addr, 0)
	} else if addrPort.Port() == 0 {
		return Endpoint{}, badPort(text)
	}
	addr := addrPort.Addr().Unmap()
	if addr.IsUnspecified() || addr.IsMulticast() || addrPort.Addr().Zone() != "" {
		return Endpoint{}, refusal.Invalid("other hosts cannot send to %s: "+
			"give the server's own unicast address, with no %%zone", refusal.Quote(text))
	}
	return Endpoint{addr.String(), addrPort.Port()}, nil
}

// ParseEndpoint reads ip[:port] or host[:port].
func ParseEndpoint(text string) (Endpoint, error) {
	if looksLikeAddress(text) {
		return ParseAddress(text)
	}
	host, portText, hasPort := strings.Cut(text, ":")
	name, err := hostname.Parse(host)
	if err != nil {
		return Endpoint{}, err
	}
	if !hasPort {
		return Endpoint{Host: name.String()}, nil
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return Endpoint{}, badPort(text)
	}
	return Endpoint{name.String(), uint16(port)}, nil
}

func badPort(text string) error {
	return refusal.Invalid("%s has no valid port: use 1 to 65535, or leave it out for %d", refusal.Quote(text), dnsPort)
}

// PortOrDefault returns the port to send to.
func (e Endpoint) PortOrDefault() uint16 { return cmp.Or(e.Port, dnsPort) }

// HostPort returns host:port, always with the port.
func (e Endpoint) HostPort() string {
	return net.JoinHostPort(e.Host, strconv.Itoa(int(e.PortOrDefault())))
}

// IsLoopback reports whether the host is a loopback address.
func (e Endpoint) IsLoopback() bool {
	addr, err := netip.ParseAddr(e.Host)
	return err == nil && addr.IsLoopback()
}

// String returns the endpoint with a port only if it was given one.
func (e Endpoint) String() string {
	if e.Port == 0 {
		return e.Host
	}
	return e.HostPort()
}
