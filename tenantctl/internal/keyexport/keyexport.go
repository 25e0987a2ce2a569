// Package keyexport writes a TSIG key as the configuration of other programs. Each format for RFC 2136 names the
// algorithm, because most clients default to MD5 or SHA-1.
package keyexport

import (
	"bytes"
	"embed"
	"encoding/base64"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// Tools is the programs that there is a format for.
var Tools = slices.Concat(dnsTools, httpTools)

// dnsTools speak RFC 2136.
var dnsTools = []string{"nsupdate", "terraform", "certbot", "lego", "external-dns", "cert-manager", "kea", "ansible"}

// Access is what a client has to know.
type Access struct {
	Key rfc2136.Key
	// Server is host:port.
	Server string
	// Zones has the tenant's own first.
	Zones []string
	// Types is the record types that the key is limited to, if it is.
	Types []string
	// Names is the patterns that the key is limited to, if it is, and ExpireRecordsAfter how long its records last, or 0.
	Names              []string
	ExpireRecordsAfter time.Duration
	// APIURL and Hosts are as in Options.
	APIURL string
	Hosts  []string
}

//go:embed formats
var files embed.FS

var formats = template.Must(template.New("").Funcs(template.FuncMap{
	"upper":   strings.ToUpper,
	"compact": func(text string) string { return strings.ReplaceAll(text, "-", "") },
}).ParseFS(files, "formats/*"))

// No format gives any of these characters a meaning inside quotes, nor INI outside them. So no value needs escaping.
var (
	plainName      = regexp.MustCompile(`^[A-Za-z0-9_+=/-]+(\.[A-Za-z0-9_+=/-]+)*\.?$`)
	plainAlgorithm = regexp.MustCompile(`^hmac-sha(1|224|256|384|512)$`)
)

// values is what a format is filled with. Names are in lower case, and only the key's ends in a dot.
type values struct {
	Name, Algorithm, Secret string
	Server, Host            string
	Port                    uint64
	Zones, Forward, Reverse []string
	// Classless is whether a reverse zone belongs to a network smaller than a /24 (RFC 2317).
	Classless bool
	// HTTP is set for the tools that use the HTTP API.
	HTTP httpValues
}

// Render returns the configuration of one of Tools.
func Render(tool string, access Access) (string, error) {
	if !slices.Contains(Tools, tool) {
		return "", fmt.Errorf("there is no format for %.80q: choose one of %s", tool, strings.Join(Tools, ", "))
	}
	v, err := check(access)
	if err != nil {
		return "", err
	}
	if err := checkNeeds(tool, v, access.Types); err != nil {
		return "", err
	}
	if NeedsAPIURL(tool) {
		v.HTTP, err = checkHTTP(tool, access, v.Zones)
		if err != nil {
			return "", err
		}
	}
	var text bytes.Buffer
	err = formats.ExecuteTemplate(&text, tool+".tmpl", v)
	return text.String(), err
}

// checkNeeds refuses what would give a configuration that the tool cannot work with.
func checkNeeds(tool string, v values, types []string) error {
	_, err := netip.ParseAddr(v.Host)
	if err != nil && (tool == "kea" || tool == "certbot") {
		return fmt.Errorf("%s takes only an IP address for its server, and %s is a name: give the address with --server", tool, v.Host)
	}
	if len(v.Zones) == 0 && (tool == "kea" || tool == "external-dns") {
		return fmt.Errorf("%s has to be told the zones: name them with --zone", tool)
	}
	// The other tools know every algorithm that check lets through.
	if (tool == "terraform" || tool == "cert-manager") && (v.Algorithm == "hmac-sha224" || v.Algorithm == "hmac-sha384") {
		return fmt.Errorf("%s does not know %s: make a key with hmac-sha256 or hmac-sha512, and name it with --key or --key-file",
			tool, v.Algorithm)
	}
	answersChallenges := tool == "certbot" || tool == "lego" || tool == "lego-pdns" || tool == "cert-manager"
	if answersChallenges && len(types) > 0 && !slices.Contains(types, "TXT") {
		return fmt.Errorf("%s writes TXT records, which this key may not: add TXT to its types, or name another with --key", tool)
	}
	return nil
}

func check(access Access) (values, error) {
	key := access.Key
	v := values{Name: bare(key.Name) + ".", Algorithm: bare(key.Algorithm)}
	secret, err := base64.StdEncoding.DecodeString(key.Secret)
	if err != nil || len(secret) == 0 {
		return v, fmt.Errorf("the secret of key %.80q is not base64: get the key again", key.Name)
	}
	v.Secret = base64.StdEncoding.EncodeToString(secret)
	if !plainAlgorithm.MatchString(v.Algorithm) {
		return v, fmt.Errorf("the algorithm %.80q cannot be exported: use a key with hmac-sha256", key.Algorithm)
	}
	host, port, err := net.SplitHostPort(access.Server)
	if err == nil {
		v.Port, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return v, fmt.Errorf("the server %.80q is not host:port: give one with --server", access.Server)
	}
	v.Host, v.Server = host, net.JoinHostPort(host, strconv.FormatUint(v.Port, 10))
	names := append([]string{key.Name}, access.Zones...)
	if addr, err := netip.ParseAddr(host); err != nil || addr.Zone() != "" {
		names = append(names, host)
	}
	for _, name := range names {
		if !plainName.MatchString(name) {
			return v, fmt.Errorf("the name %.80q cannot go into another program's configuration: "+
				"use only ASCII letters, digits, dots and -_+=/", name)
		}
	}
	for _, zone := range access.Zones {
		zone = bare(zone)
		v.Zones = append(v.Zones, zone)
		if strings.HasSuffix(zone, ".in-addr.arpa") || strings.HasSuffix(zone, ".ip6.arpa") {
			v.Reverse = append(v.Reverse, zone)
		} else {
			v.Forward = append(v.Forward, zone)
		}
	}
	v.Classless = len(records.ClasslessZones(v.Reverse)) > 0
	return v, nil
}

func bare(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
