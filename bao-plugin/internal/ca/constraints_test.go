package ca

import (
	"crypto/x509"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
)

func TestAWildcardIsRuledOutIfAnyNameThatItMatchesIs(t *testing.T) {
	forbids := func(cert *x509.Certificate) bool {
		return (&Issuer{Chain: []*x509.Certificate{{}, cert}}).ForbidsWildcard(hostname.Must("apps.example.net")) == cert
	}
	for excluded, want := range map[string]bool{
		"example.net": true, "apps.example.net": true, ".apps.example.net": true, "Admin.APPS.example.net": true,
		".admin.apps.example.net": false, "a.b.apps.example.net": false, "xapps.example.net": false, "www.example.net": false,
	} {
		require.Equal(t, want, forbids(&x509.Certificate{ExcludedDNSDomains: []string{excluded}}), excluded)
	}
	for permitted, want := range map[string]bool{"example.net": false, ".apps.example.net": false, "a.apps.example.net": true} {
		require.Equal(t, want, forbids(&x509.Certificate{PermittedDNSDomains: []string{permitted}}), permitted)
	}
}

func TestAnAddressIsHeldToTheRangesOfItsOwnFamily(t *testing.T) {
	ranges := func(text string) []*net.IPNet {
		_, network, err := net.ParseCIDR(text)
		require.NoError(t, err)
		return []*net.IPNet{network}
	}
	narrow := &x509.Certificate{PermittedIPRanges: ranges("10.20.0.0/16"), ExcludedIPRanges: ranges("10.20.1.0/24")}
	noIPv6 := &x509.Certificate{ExcludedIPRanges: ranges("::/0")}
	for _, c := range []struct {
		cert    *x509.Certificate
		address string
		want    bool
	}{
		{narrow, "10.20.2.1", false}, {narrow, "10.20.1.1", true}, {narrow, "10.21.0.1", true}, {narrow, "2001:db8::1", true},
		{noIPv6, "10.20.1.1", false}, {noIPv6, "2001:db8::1", true},
	} {
		issuer := Issuer{Chain: []*x509.Certificate{{}, c.cert}}
		require.Equal(t, c.want, issuer.ForbidsIP(netip.MustParseAddr(c.address)) != nil, c.address)
	}
}

func TestAZoneIsRuledOutOnlyIfAllItsNamesAre(t *testing.T) {
	forbids := func(cert *x509.Certificate) bool {
		return (&Issuer{Chain: []*x509.Certificate{cert}}).ForbidsZone(hostname.Must("lab.example.org")) != nil
	}
	for permitted, want := range map[string]bool{
		"example.org": false, ".lab.example.org": false, "WWW.Lab.example.org": false, "example.net": true, "xlab.example.org": true,
	} {
		require.Equal(t, want, forbids(&x509.Certificate{PermittedDNSDomains: []string{permitted}}), permitted)
	}
	for excluded, want := range map[string]bool{"example.org": true, "lab.example.org": true, "www.lab.example.org": false} {
		require.Equal(t, want, forbids(&x509.Certificate{ExcludedDNSDomains: []string{excluded}}), excluded)
	}
}
