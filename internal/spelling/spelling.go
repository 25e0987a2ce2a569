// Package spelling checks the values that an operator declares, and spells each as the engine reads it back, so that equal
// values compare equal. tenantctl apply and the OpenTofu provider share it.
package spelling

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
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

// Func checks text, and returns it as the engine spells it.
type Func func(typed string) (string, error)

// Label is one label of a host name.
func Label(typed string) (string, error) {
	if !ldhLabel.MatchString(typed) {
		return "", fmt.Errorf("%.80q is not a DNS label: use 1 to 63 ASCII letters, digits and inner hyphens", typed)
	}
	return strings.ToLower(typed), nil
}

// PathLabel is a label that goes into a path.
func PathLabel(typed string) (string, error) {
	lower, err := Label(typed)
	if err == nil && lower != typed {
		return "", fmt.Errorf("%q has upper case, and ACL paths are case-sensitive: write %s", typed, lower)
	}
	return lower, err
}

// TenantName is a PathLabel that a tenant may have.
func TenantName(typed string) (string, error) {
	if typed == "self" {
		return "", errors.New("in a path, self stands for the caller's own tenant: choose another name")
	}
	return PathLabel(typed)
}

// HostName is in lower case, with no final dot.
func HostName(typed string) (string, error) {
	name := strings.TrimSuffix(typed, ".")
	labels := strings.Split(name, ".")
	for _, part := range labels {
		if _, err := Label(part); err != nil {
			return "", fmt.Errorf("%.80q is not a host name: %w", typed, err)
		}
	}
	if len(name) > maxName || strings.Trim(labels[len(labels)-1], "0123456789") == "" {
		return "", fmt.Errorf("%.80q is not a host name: give one of at most %d bytes that does not end in a number", typed, maxName)
	}
	return strings.ToLower(name), nil
}

// Prefix is a network, or one address.
func Prefix(typed string) (string, error) {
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

// ReversePrefix is a prefix that can have reverse zones of its own.
func ReversePrefix(typed string) (string, error) {
	spelled, err := Prefix(typed)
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

// Address is a server's IP address, with or without a port.
func Address(typed string) (string, error) {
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

// Endpoint is an address, or a host name with or without a port.
func Endpoint(typed string) (string, error) {
	if strings.Count(typed, ":") > 1 || strings.Trim(typed, "0123456789.:") == "" {
		return Address(typed)
	}
	host, portText, hasPort := strings.Cut(typed, ":")
	name, err := HostName(host)
	if err != nil || !hasPort {
		return name, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return "", fmt.Errorf("%.80q has no valid port: use 1 to 65535", typed)
	}
	return fmt.Sprintf("%s:%d", name, port), nil
}

// Mailbox is an e-mail address, which may be typed in the form of an SOA record.
func Mailbox(typed string) (string, error) {
	for _, spelling := range []*regexp.Regexp{mailAddress, soaMailbox} {
		if parts := spelling.FindStringSubmatch(typed); parts != nil {
			domain, err := HostName(parts[2])
			return strings.ToLower(strings.ReplaceAll(parts[1], `\.`, ".")) + "@" + domain, err
		}
	}
	return "", fmt.Errorf("%.80q is not a mailbox: write it like hostmaster@example.net", typed)
}

// WebURL is an http or https URL, which may hold {{issuer_id}}.
func WebURL(typed string) (string, error) {
	parsed, err := url.Parse(strings.ReplaceAll(typed, "{{issuer_id}}", "id"))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil {
		return "", errors.New("give an http or https URL with a host, and with no user or password")
	}
	return typed, nil
}

// BaseURL is a WebURL with no final slash.
func BaseURL(typed string) (string, error) { return WebURL(strings.TrimRight(typed, "/")) }

// Printable is one line of at most so many characters.
func Printable(most int) Func {
	return func(typed string) (string, error) {
		unprintable := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
		if utf8.RuneCountInString(typed) > most || strings.ContainsFunc(typed, unprintable) {
			return "", fmt.Errorf("%.80q does not fit: use one line of at most %d characters that print", typed, most)
		}
		return typed, nil
	}
}

// Identity is the ID of an entity or a group.
func Identity(typed string) (string, error) {
	if !identityText.MatchString(typed) {
		return "", fmt.Errorf("%.80q is not an ID: give one from OpenBao's identity store", typed)
	}
	return typed, nil
}

// Pattern is one of the names of a key or a role.
func Pattern(typed string) (string, error) {
	if scope.CheckSyntax(typed) != nil {
		return "", fmt.Errorf("%.80q is not a pattern: write it like www, \"*.apps\", \"**.k8s\" or \"@\"", typed)
	}
	return strings.ToLower(typed), nil
}

// RecordType is the type of a record that a zone can hold.
func RecordType(typed string) (string, error) {
	t, known := rrtype.Parse(typed)
	if !known || !t.Storable() {
		return "", fmt.Errorf("%.80q is not the type of a record in a zone: give one such as A, TXT or TYPE65280", typed)
	}
	return t.String(), nil
}

// decimal has no leading zero, which some readers take for octal.
var decimal = regexp.MustCompile(`^(0|[1-9][0-9]*)$`)

// Seconds reads a whole number of seconds, or a time such as 90m, 12h or 30d.
func Seconds(typed string) (seconds int64, ok bool) {
	unit := int64(1)
	if days, inDays := strings.CutSuffix(typed, "d"); inDays && decimal.MatchString(days) {
		typed, unit = days+"h", 24
	} else if decimal.MatchString(typed) {
		typed += "s"
	}
	value, err := time.ParseDuration(typed)
	seconds = int64(value/time.Second) * unit
	return seconds, err == nil && value%time.Second == 0 && seconds >= 0 && seconds <= math.MaxInt32
}
