package siteinit

import (
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// Options is what the operator asks for. A zero field was not given: a new site gets its default, and one that exists
// keeps what it has.
type Options struct {
	// Plugin is the engine's binary, and PluginDir is OpenBao's plugin_directory.
	Plugin, PluginDir string

	Domain, Organization, Site string
	TenantNetwork              string
	TenantPrefixLength         int
	// URL is OpenBao's address as the DNS server and the tenants reach it.
	URL  string
	ACME *bool

	// Pools is those that the DNS server serves. The default is the pool named default, or else the only one.
	Pools                  []string
	Addresses, Nameservers []string
	// SiteZones is empty but not nil for a pool that is to have none.
	SiteZones []string
	// DNSSEC is by default on for a site's first pool.
	DNSSEC *bool

	// Dir is the folder for the DNS server's and the resolver's files, and DataDir goes into the Corefile. Both are required.
	Dir, DataDir   string
	AllowPlainHTTP bool

	// KeyType is that of the engine's CAs. Chain and ClientChain are the files that came back from their ceremonies.
	KeyType, Chain, ClientChain string
	// NewRoot is the file for the key of a new root, and Permit is the further domains and networks that it may vouch for.
	NewRoot string
	Permit  []string
}

const label = `[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`

var (
	poolName = regexp.MustCompile(`^` + label + `$`)
	hostName = regexp.MustCompile(`^` + label + `(\.` + label + `)*$`)
)

// checked returns the options as the engine spells them, so that equal values compare equal. It checks what goes into a
// policy, a file or a root. The engine checks the rest.
func (o Options) checked() (Options, error) {
	for _, pool := range o.Pools {
		if !poolName.MatchString(pool) {
			return o, fault.Usage("--pool: %q cannot be a pool's name: use one DNS label in lower case", pool)
		}
	}
	if o.KeyType != "" && o.KeyType != "rsa" && o.KeyType != "ec" {
		return o, fault.Usage("--key-type: %q is not offered: use rsa or ec", o.KeyType)
	}
	if len(o.Permit) > 0 && o.NewRoot == "" {
		return o, fault.Usage("--permit widens a new root: give --new-root too, or leave it out")
	}
	if err := o.checkNames(); err != nil {
		return o, err
	}
	if err := o.checkAddresses(); err != nil {
		return o, err
	}
	err := o.checkPaths()
	return o, err
}

func (o *Options) checkNames() (err error) {
	if o.Domain != "" {
		o.Domain, err = parseName("--domain", o.Domain)
		if err != nil {
			return err
		}
	}
	o.Nameservers, err = parseEach("--nameserver", o.Nameservers, parseName)
	if err != nil {
		return err
	}
	o.SiteZones, err = parseEach("--site-zone", o.SiteZones, parseName)
	if err != nil {
		return err
	}
	o.Permit, err = parseEach("--permit", o.Permit, parseNameOrNetwork)
	return err
}

func (o *Options) checkAddresses() (err error) {
	if o.TenantNetwork != "" {
		o.TenantNetwork, err = parseNetwork("--tenant-network", o.TenantNetwork)
		if err != nil {
			return err
		}
	}
	if o.URL != "" {
		o.URL = strings.TrimSuffix(strings.TrimRight(o.URL, "/"), "/v1")
		parsed, err := url.Parse(o.URL)
		if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" || parsed.User != nil {
			return fault.Usage("--url is not OpenBao's address: write it like https://bao.example.net:8200")
		}
	}
	o.Addresses, err = parseEach("--address", o.Addresses, parseAddress)
	return err
}

// checkPaths makes them absolute, since the DNS server starts in another directory.
func (o *Options) checkPaths() (err error) {
	if o.Dir == "" || o.DataDir == "" {
		return fault.Usage("--dir or --data-dir is empty: name a directory")
	}
	for _, path := range []*string{&o.Dir, &o.DataDir, &o.NewRoot} {
		if *path == "" {
			continue
		}
		*path, err = filepath.Abs(*path)
		if err != nil {
			return err
		}
	}
	if strings.HasPrefix(o.NewRoot, o.Dir+string(filepath.Separator)) {
		return fault.Usage("--new-root: %s goes to the DNS server, which must not have the root's key: name a file outside it", o.Dir)
	}
	return nil
}

// parseEach keeps nil apart from an empty list.
func parseEach(flag string, texts []string, parse func(flag, text string) (string, error)) ([]string, error) {
	if texts == nil {
		return nil, nil
	}
	values := []string{}
	for _, text := range texts {
		value, err := parse(flag, strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func plainName(text string) string { return strings.ToLower(strings.TrimSuffix(text, ".")) }

func parseName(flag, text string) (string, error) {
	name := plainName(text)
	_, notAddress := netip.ParseAddr(name)
	if len(name) > 253 || !hostName.MatchString(name) || notAddress == nil {
		return "", fault.Usage("%s: %q is not a domain name: use ASCII letters, digits and hyphens, with dots between labels", flag, text)
	}
	return name, nil
}

func parseNetwork(flag, text string) (string, error) {
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return "", fault.Usage("%s: %q is not a network: write it like 10.20.128.0/17", flag, text)
	}
	if network != network.Masked() {
		return "", fault.Usage("%s: %s has bits set past its length: write %s if that is meant", flag, text, network.Masked())
	}
	return network.String(), nil
}

func parseNameOrNetwork(flag, text string) (string, error) {
	if strings.Contains(text, "/") {
		return parseNetwork(flag, text)
	}
	return parseName(flag, text)
}

func parseAddress(flag, text string) (string, error) {
	server := endpoint(text)
	if !server.IsValid() || server.Port() == 0 || server.Addr().IsUnspecified() || server.Addr().Zone() != "" {
		return "", fault.Usage("%s: %q is not where a resolver can reach the DNS server: write it like 10.20.99.30 or [fd00::30]:5353",
			flag, text)
	}
	if server.Port() == dnsPort {
		return server.Addr().String(), nil
	}
	return server.String(), nil
}

const dnsPort = 53

// endpoint reads an address that may have a port. The result is not valid if the text is something else.
func endpoint(text string) netip.AddrPort {
	address, err := netip.ParseAddr(text)
	if err == nil {
		return netip.AddrPortFrom(address, dnsPort)
	}
	server, _ := netip.ParseAddrPort(text)
	return server
}
