package keyexport

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// httpTools use the DNS server's HTTP API.
var httpTools = []string{"proxmox", "ddclient", "lego-pdns"}

// NeedsAPIURL reports whether a tool uses the DNS server's HTTP API, and so must be told its URL.
func NeedsAPIURL(tool string) bool { return slices.Contains(httpTools, tool) }

var plainHost = regexp.MustCompile(`^(\*\.)?([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}$`)

// httpValues is what only the formats of httpTools are filled with.
type httpValues struct {
	// URL has no path, and Server is its host with any port.
	URL, Server string
	TLS         bool
	// Hosts is full names with no final dot.
	Hosts []string
	// RenewSeconds is how often the records must be sent again, or 0 if they last.
	RenewSeconds int64
}

func checkHTTP(tool string, access Access, zones []string) (httpValues, error) {
	if access.APIURL == "" {
		return httpValues{}, fmt.Errorf("%s uses the DNS server's HTTP API: give its URL with --api-url, "+
			"such as https://ns1.example.net:8443. Your operator knows it", tool)
	}
	v, err := parseAPIURL(access.APIURL)
	if err != nil || tool == "lego-pdns" {
		return v, err
	}
	if len(access.Types) > 0 && !slices.Contains(access.Types, "A") && !slices.Contains(access.Types, "AAAA") {
		return v, fmt.Errorf("%s writes A and AAAA records, which this key may not: "+
			"add them to its types, or name another with --key", tool)
	}
	if tool == "proxmox" {
		if access.ExpireRecordsAfter > 0 {
			return v, errors.New("proxmox writes a record only once, and this key's records expire: " +
				"set its expire_records_after to 0, or name another with --key")
		}
		return v, nil
	}
	// ddclient 3.10 skips such a line with a warning, and then sends the secret to its default server on the internet.
	if !strings.Contains(v.Server, ".") {
		return v, fmt.Errorf("ddclient ignores a server without a dot, such as %s: "+
			"give a full name or an IPv4 address in --api-url", v.Server)
	}
	// A third of the time leaves room for one attempt to fail.
	v.RenewSeconds = int64(access.ExpireRecordsAfter.Seconds()+2) / 3
	v.Hosts, err = fullHosts(access, zones)
	return v, err
}

// parseAPIURL takes a scheme, a host and a port. The error does not repeat the text, which may hold a password.
func parseAPIURL(text string) (httpValues, error) {
	wrong := errors.New("--api-url must be https://HOST:PORT or http://HOST:PORT, with nothing after the port, which is optional")
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return httpValues{}, wrong
	}
	if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return httpValues{}, wrong
	}
	server := bare(u.Hostname())
	address, err := netip.ParseAddr(server)
	switch {
	case err == nil && address.Is6() && address.Zone() == "" && strings.HasPrefix(u.Host, "["):
		server = "[" + server + "]"
	case !plainHost.MatchString(server) || strings.HasPrefix(server, "*"):
		return httpValues{}, wrong
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return httpValues{}, wrong
		}
		server += ":" + strconv.FormatUint(port, 10)
	}
	return httpValues{URL: u.Scheme + "://" + server, Server: server, TLS: u.Scheme == "https"}, nil
}

// fullHosts returns the names that ddclient updates.
func fullHosts(access Access, zones []string) ([]string, error) {
	given := access.Hosts
	if len(given) == 0 {
		given = slices.DeleteFunc(slices.Clone(access.Names), func(pattern string) bool { return strings.Contains(pattern, "*") })
	}
	if len(given) == 0 {
		return nil, errors.New("ddclient has to be told which names to update: give them with --host, or use a key whose names are those")
	}
	var hosts []string
	for _, name := range given {
		host, err := fullHost(strings.TrimSpace(name), zones)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

// fullHost takes a name as relative to the first zone, unless it ends in a dot or in one of the zones.
func fullHost(name string, zones []string) (string, error) {
	host := bare(name)
	inZones := slices.ContainsFunc(zones, func(zone string) bool { return strings.HasSuffix("."+host, "."+zone) })
	switch {
	case host != "@" && !plainHost.MatchString(host):
		return "", fmt.Errorf("the host %.80q is no host name: use only ASCII letters, digits, dots and -_", name)
	case inZones, len(zones) == 0 && strings.Contains(host, "."):
		return host, nil
	case len(zones) == 0:
		return "", fmt.Errorf("the host %s is not a full name: write it out, or name its zone with --zone", host)
	case host == "@":
		return zones[0], nil
	case strings.HasSuffix(name, "."):
		return "", fmt.Errorf("the host %s is in none of the key's zones: give a name in %s", host, zones[0])
	}
	return host + "." + zones[0], nil
}
