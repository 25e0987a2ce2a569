package declaration

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/api/scope"
)

const maxName = 253 // RFC 1035 section 2.3.4, in text form.

var (
	ldhLabel     = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)
	mailAddress  = regexp.MustCompile(`^([A-Za-z0-9_+.-]{1,63})@(.+)$`)
	soaMailbox   = regexp.MustCompile(`^((?:[A-Za-z0-9_+-]|\\\.){1,63})\.(.+)$`)
	identityText = regexp.MustCompile(`^[!-+\--~]{1,128}$`)
)

func label(typed string) (string, error) {
	if !ldhLabel.MatchString(typed) {
		return "", fmt.Errorf("%.80q is not a DNS label: use 1 to 63 ASCII letters, digits and inner hyphens", typed)
	}
	return strings.ToLower(typed), nil
}

// pathLabel is a label that goes into a path.
func pathLabel(typed string) (string, error) {
	lower, err := label(typed)
	if err == nil && lower != typed {
		return "", fmt.Errorf("%q has upper case, and ACL paths are case-sensitive: write %s", typed, lower)
	}
	return lower, err
}

func tenantName(typed string) (string, error) {
	if typed == "self" {
		return "", errors.New("in a path, self stands for the caller's own tenant: choose another name")
	}
	return pathLabel(typed)
}

func hostName(typed string) (string, error) {
	name := strings.TrimSuffix(typed, ".")
	labels := strings.Split(name, ".")
	for _, part := range labels {
		if _, err := label(part); err != nil {
			return "", fmt.Errorf("%.80q is not a host name: %w", typed, err)
		}
	}
	if len(name) > maxName || strings.Trim(labels[len(labels)-1], "0123456789") == "" {
		return "", fmt.Errorf("%.80q is not a host name: give one of at most %d bytes that does not end in a number", typed, maxName)
	}
	return strings.ToLower(name), nil
}

func prefix(typed string) (string, error) {
	parsed, err := netip.ParsePrefix(typed)
	if addr, addrErr := netip.ParseAddr(typed); addrErr == nil && addr.Zone() == "" {
		parsed, err = netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	if err != nil || parsed.Addr().Is4In6() {
		return "", fmt.Errorf("%.80q is not a prefix: write it like 10.20.0.0/24 or 2001:db8::/48", typed)
	}
	if parsed != parsed.Masked() {
		return "", fmt.Errorf("%s has host bits set: write %s", parsed, parsed.Masked())
	}
	return parsed.String(), nil
}

// reversePrefix is a prefix that can have reverse zones of its own.
func reversePrefix(typed string) (string, error) {
	spelled, err := prefix(typed)
	if err != nil {
		return "", err
	}
	parsed, longest := netip.MustParsePrefix(spelled), 124
	if parsed.Addr().Is4() {
		longest = 32
	}
	if parsed.Bits() < 8 || parsed.Bits() > longest {
		return "", fmt.Errorf("%s cannot have reverse zones of its own: use a length from /8 to /%d", parsed, longest)
	}
	return spelled, nil
}

func address(typed string) (string, error) {
	parsed, _ := netip.ParseAddrPort(typed)
	addr, hasPort := parsed.Addr(), parsed.IsValid()
	if !hasPort {
		addr, _ = netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(typed, "["), "]"))
	}
	plain := addr.Unmap()
	switch {
	case !addr.IsValid() || plain.IsUnspecified() || plain.IsMulticast() || addr.Zone() != "" || hasPort && parsed.Port() == 0:
		return "", fmt.Errorf("%.80q is not a server's address: "+
			"write it like 10.20.99.30, 10.20.99.30:5353 or \"[2001:db8::1]:5353\"", typed)
	case !hasPort:
		return plain.String(), nil
	}
	return netip.AddrPortFrom(plain, parsed.Port()).String(), nil
}

// endpoint is an address, or a host name with or without a port.
func endpoint(typed string) (string, error) {
	if strings.Count(typed, ":") > 1 || strings.Trim(typed, "0123456789.:") == "" {
		return address(typed)
	}
	host, portText, hasPort := strings.Cut(typed, ":")
	name, err := hostName(host)
	if err != nil || !hasPort {
		return name, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return "", fmt.Errorf("%.80q has no valid port: use 1 to 65535", typed)
	}
	return fmt.Sprintf("%s:%d", name, port), nil
}

func mailbox(typed string) (string, error) {
	for _, spelling := range []*regexp.Regexp{mailAddress, soaMailbox} {
		if parts := spelling.FindStringSubmatch(typed); parts != nil {
			domain, err := hostName(parts[2])
			return strings.ToLower(strings.ReplaceAll(parts[1], `\.`, ".")) + "@" + domain, err
		}
	}
	return "", fmt.Errorf("%.80q is not a mailbox: write it like hostmaster@example.net", typed)
}

func webURL(typed string) (string, error) {
	parsed, err := url.Parse(strings.ReplaceAll(typed, "{{issuer_id}}", "id"))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil {
		return "", errors.New("give an http or https URL with a host, and with no user or password")
	}
	return typed, nil
}

func baseURL(typed string) (string, error) { return webURL(strings.TrimRight(typed, "/")) }

func printable(most int) normalizer {
	return func(typed string) (string, error) {
		unprintable := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
		if utf8.RuneCountInString(typed) > most || strings.ContainsFunc(typed, unprintable) {
			return "", fmt.Errorf("%.80q does not fit: use one line of at most %d characters that print", typed, most)
		}
		return typed, nil
	}
}

func identity(typed string) (string, error) {
	if !identityText.MatchString(typed) {
		return "", fmt.Errorf("%.80q is not an ID: give one from OpenBao's identity store", typed)
	}
	return typed, nil
}

func pattern(typed string) (string, error) {
	if scope.CheckSyntax(typed) != nil {
		return "", fmt.Errorf("%.80q is not a pattern: write it like www, \"*.apps\", \"**.k8s\" or \"@\"", typed)
	}
	return strings.ToLower(typed), nil
}

func recordType(typed string) (string, error) {
	t, known := rrtype.Parse(typed)
	if !known || !t.Storable() {
		return "", fmt.Errorf("%.80q is not the type of a record in a zone: give one such as A, TXT or TYPE65280", typed)
	}
	return t.String(), nil
}
