package site

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

func TestAURLUnfitForACertificateIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		"bao.example.net/v1/pki":               "not a whole URL",
		"ldap://example.net/cn=ca":             "not a whole URL",
		"http://:8200/v1":                      "not a whole URL",
		"http://ops:hunter2@example.net":       "password",
		"http://example.net/a b":               "no spaces",
		"http://example.net/a\nb":              "no spaces",
		"http://example.net/100%":              "percent-encode",
		"http://bücher.example":                "use ASCII",
		"http://example.net/#":                 "fragment",
		"http://example.net:82000":             "port",
		"http://example..net":                  "not a host name",
		"http://a.example/,http://b.example/":  "give one",
		"http://example.net/{{issuer}}":        "unknown placeholder",
		"http://a/" + strings.Repeat("x", 600): "at most 512",
	} {
		for _, parse := range []func(string) (string, error){ParseBaseURL, ParseMirrorURL} {
			_, err := parse(text)
			require.ErrorContains(t, err, cause, text)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
	_, err := ParseBaseURL("http://example.net/v1?x=1")
	require.ErrorContains(t, err, "query")
}

func FuzzAnAcceptedURLIsASCIIAndHasAHost(f *testing.F) {
	f.Add("https://[2001:db8::1]:8200/v1/tenant-pki/")
	f.Add("http://pki.example.net/" + IssuerPlaceholder + ".crl?v=1")
	f.Fuzz(func(t *testing.T, text string) {
		var config Config
		var err error
		config.BaseURL, _ = ParseBaseURL(text)
		config.CRLMirror, err = ParseMirrorURL(text)
		if err != nil {
			require.ErrorAs(t, err, new(*refusal.Error))
		}
		for _, made := range []string{config.CRLURL(strings.Repeat("a", 32)), config.IssuerURL("1f")} {
			if made == "" {
				continue
			}
			require.Regexp(t, `^[!-z~]+$`, made)
			parsed, err := url.Parse(made)
			require.NoError(t, err)
			require.NotEmpty(t, parsed.Hostname())
		}
	})
}
