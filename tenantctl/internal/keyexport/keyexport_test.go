package keyexport

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// The key's name and secret are what YAML would take for numbers.
func access() Access {
	return Access{
		Key:    rfc2136.Key{Name: "010", Algorithm: "HMAC-SHA512.", Secret: "1e30"},
		Server: "[2001:db8::1]:5353", Zones: []string{"A.example.", "b.example.", "1.10.in-addr.arpa.", "d.f.ip6.arpa."},
	}
}

func render(t *testing.T, tool string) string {
	t.Helper()
	text, err := Render(tool, access())
	require.NoError(t, err)
	return text
}

func TestEveryFormatForRFC2136NamesTheAlgorithm(t *testing.T) {
	for _, tool := range dnsTools {
		require.Regexp(t, `(?i)hmac-?sha512`, render(t, tool), tool)
	}
}

func TestAYAMLReaderFindsTheValuesAsText(t *testing.T) {
	require.YAMLEq(t, `nsupdate: {server: "2001:db8::1", port: 5353, key_name: "010.", key_algorithm: hmac-sha512, key_secret: "1e30"}`,
		render(t, "ansible"))

	var container struct{ Args []string }
	require.NoError(t, yaml.Unmarshal([]byte(render(t, "external-dns")), &container))
	require.Equal(t, strings.Fields(`--provider=rfc2136 --policy=sync
		--rfc2136-host=2001:db8::1 --rfc2136-port=5353 --rfc2136-tsig-keyname=010.
		--rfc2136-tsig-secret-alg=hmac-sha512 --rfc2136-tsig-secret=1e30 --rfc2136-tsig-axfr --rfc2136-min-ttl=60s
		--rfc2136-zone=a.example --domain-filter=a.example --rfc2136-zone=b.example --domain-filter=b.example`), container.Args)

	secret, issuer, _ := strings.Cut(render(t, "cert-manager"), "\n---\n")
	require.YAMLEq(t, `{apiVersion: v1, kind: Secret, metadata: {name: tsig}, stringData: {secret: "1e30"}}`, secret)
	var parsed struct {
		Spec struct{ Acme struct{ Solvers yaml.Node } }
	}
	require.NoError(t, yaml.Unmarshal([]byte(issuer), &parsed))
	solvers, err := yaml.Marshal(&parsed.Spec.Acme.Solvers)
	require.NoError(t, err)
	require.YAMLEq(t, `[dns01: {rfc2136: {nameserver: "[2001:db8::1]:5353", tsigKeyName: "010.", tsigAlgorithm: HMACSHA512,
  tsigSecretSecretRef: {name: tsig, key: secret}}}]`, string(solvers))
}

func TestKeaGetsEachZoneOnItsSide(t *testing.T) {
	type side struct {
		Domains []struct{ Name string } `json:"ddns-domains"`
	}
	var config struct {
		DhcpDdns struct {
			Forward side `json:"forward-ddns"`
			Reverse side `json:"reverse-ddns"`
		}
	}
	require.NoError(t, json.Unmarshal([]byte(render(t, "kea")), &config))
	require.Equal(t, []struct{ Name string }{{"a.example."}, {"b.example."}}, config.DhcpDdns.Forward.Domains)
	require.Equal(t, []struct{ Name string }{{"1.10.in-addr.arpa."}, {"d.f.ip6.arpa."}}, config.DhcpDdns.Reverse.Domains)
}

func TestTextThatAFormatWouldInterpretIsRefused(t *testing.T) {
	for _, text := range []string{`a"b`, "a'b", "${a}", "{{a}}", "a\nb", "a#b", "a,b", "a b", `a\b`, "fe80::1%a'b"} {
		for _, spoil := range []func(*Access){
			func(a *Access) { a.Key.Name = text },
			func(a *Access) { a.Key.Algorithm = text },
			func(a *Access) { a.Key.Secret = text },
			func(a *Access) { a.Server = "[" + text + "]:53" },
			func(a *Access) { a.Zones[1] = text },
		} {
			spoiled := access()
			spoil(&spoiled)
			_, err := Render("lego", spoiled)
			require.Error(t, err, text)
		}
	}
}

func TestAToolThatNeedsAnAddressIsNotGivenAName(t *testing.T) {
	named := access()
	named.Server = "ns.example:53"
	for _, tool := range []string{"kea", "certbot"} {
		_, err := Render(tool, named)
		require.ErrorContains(t, err, "give the address with --server")
	}
}

func TestAToolIsNotGivenAnAlgorithmThatItLacks(t *testing.T) {
	lacks := map[string][]string{"terraform": {"hmac-sha224", "hmac-sha384"}, "cert-manager": {"hmac-sha224", "hmac-sha384"}}
	for _, tool := range dnsTools {
		for _, algorithm := range []string{"hmac-sha1", "hmac-sha224", "hmac-sha256", "hmac-sha384", "hmac-sha512"} {
			given := access()
			given.Key.Algorithm = algorithm
			_, err := Render(tool, given)
			if slices.Contains(lacks[tool], algorithm) {
				require.ErrorContains(t, err, tool+" does not know "+algorithm+": make a key with hmac-sha256")
			} else {
				require.NoError(t, err)
			}
		}
	}
}
