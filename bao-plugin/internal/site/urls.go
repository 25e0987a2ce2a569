package site

import (
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// IssuerPlaceholder stands for the issuer's ID in a mirror's URL, as in the built-in PKI.
const IssuerPlaceholder = "{{issuer_id}}"

const maxURL = 512

// uriText is the characters of RFC 3986 section 2.
var uriText = regexp.MustCompile(`^([A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*$`)

// CRLURL returns where certificates say that an issuer's CRL is, or "" if they say nothing.
func (c Config) CRLURL(issuerID string) string { return c.issuerFile(c.CRLMirror, issuerID, "crl") }

// IssuerURL returns where certificates say that their issuer's certificate is, or "" if they say nothing.
func (c Config) IssuerURL(issuerID string) string {
	return c.issuerFile(c.IssuerMirror, issuerID, "der")
}

// ForUsage returns the settings as they hold for the CA of a usage. A mirror of one file has the server CA's, so clients'
// certificates do not point to it.
func (c Config) ForUsage(usage api.Usage) Config {
	if usage == api.UsageClient && !strings.Contains(c.CRLMirror, IssuerPlaceholder) {
		c.CRLMirror = ""
	}
	if usage == api.UsageClient && !strings.Contains(c.IssuerMirror, IssuerPlaceholder) {
		c.IssuerMirror = ""
	}
	return c
}

func (c Config) issuerFile(mirror, issuerID, file string) string {
	if mirror != "" || c.BaseURL == "" {
		return strings.ReplaceAll(mirror, IssuerPlaceholder, issuerID)
	}
	return c.BaseURL + "/issuer/" + issuerID + "/" + file
}

// URLWarnings names the mirrors that can serve only one issuer, and a directory that clients would refuse.
func (c Config) URLWarnings() []string {
	var warnings []string
	for _, mirror := range [][2]string{{"crl_url", c.CRLMirror}, {"issuer_url", c.IssuerMirror}} {
		if mirror[1] != "" && !strings.Contains(mirror[1], IssuerPlaceholder) {
			warnings = append(warnings, mirror[0]+" is the same for every issuer, "+
				"and one file cannot serve two: put "+IssuerPlaceholder+" in it before the CA changes, or a client CA is added")
		}
	}
	if c.ACME && !strings.HasPrefix(strings.ToLower(c.BaseURL), "https:") {
		warnings = append(warnings, "most ACME clients refuse a directory that is not https: "+
			"give base_url as https, and crl_url and issuer_url if those must stay http")
	}
	return warnings
}

// ParseBaseURL reads the mount's URL, and drops a final slash.
func ParseBaseURL(text string) (string, error) {
	if err := checkURL(text); err != nil {
		return "", err
	}
	if strings.Contains(text, "?") {
		return "", refusal.Invalid("paths cannot be added to a URL with a query: leave out the ? and what follows")
	}
	return strings.TrimRight(text, "/"), nil
}

// ParseMirrorURL reads the URL of a file, which may hold IssuerPlaceholder.
func ParseMirrorURL(text string) (string, error) {
	if err := checkURL(strings.ReplaceAll(text, IssuerPlaceholder, strings.Repeat("a", 32))); err != nil {
		return "", err
	}
	return text, nil
}

// checkURL follows RFC 5280 section 4.2.1.6. It never repeats the URL, which could hold a password.
func checkURL(text string) error {
	switch {
	case len(text) > maxURL:
		return refusal.Invalid("the URL has %d bytes: use at most %d", len(text), maxURL)
	case strings.ContainsAny(text, "{}"):
		return refusal.Invalid("the URL has an unknown placeholder: only crl_url and issuer_url take one, %s", IssuerPlaceholder)
	case !uriText.MatchString(text):
		return refusal.Invalid(
			"the URL has a character that a certificate cannot hold: use ASCII with no spaces, and percent-encode the rest")
	case strings.Count(text, "://") > 1 && strings.Contains(text, ","):
		return refusal.Invalid("this is a list of URLs: give one")
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return refusal.Invalid("this is not a whole URL: write it as http://host[:port]/path, or with https")
	case parsed.User != nil:
		return refusal.Invalid("the URL has a user name or password, and certificates are public: leave that out")
	case strings.Contains(text, "#"):
		return refusal.Invalid("the URL has a fragment, which no server sees: leave out the # and what follows")
	}
	if port, err := strconv.ParseUint(parsed.Port(), 10, 16); parsed.Port() != "" && (err != nil || port == 0) {
		return refusal.Invalid("the URL's port is out of range: use 1 to 65535")
	}
	if _, err := netip.ParseAddr(parsed.Hostname()); err == nil {
		return nil
	}
	if _, err := hostname.Parse(parsed.Hostname()); err != nil {
		return refusal.Invalid("the URL's host is not a host name or an address: %v", err)
	}
	return nil
}
