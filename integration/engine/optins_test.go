package engine

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

const (
	subdomains = "allow_subdomains"
	wildcards  = "allow_wildcards"
	apex       = "allow_apex"
	ipSANs     = "allow_ip_sans"
)

func seedRapid(t *testing.T) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		require.NoError(t, seed.Value.Set("1"))
	}
}

// openSite is signingSite with every opt-in, and an IPv6 network.
func openSite(t *testing.T) (*stack.Site, *stack.Tenant) {
	t.Helper()
	s, tenant := signingSite(t)
	write(t, s.Operator, "tenants/tdemo",
		fields{subdomains: true, wildcards: true, apex: true, ipSANs: true, "networks": "2001:db8:10::/48"})
	return s, tenant
}

func TestTLSClientsAcceptOpenShiftsNamesAndAddressesAndNoOthers(t *testing.T) {
	t.Parallel()
	s, tenant := openSite(t)
	key := newKey(t)
	csr := csrFrom(t, key, greedy("bao."+stack.Domain))
	answer := sign(t, tenant,
		fields{"csr": csr, "labels": "*.apps.ocp4,api.ocp4,@", "ip_sans": "10.20.129.5, 2001:DB8:10:0::5,10.20.129.5"})
	requireProfile(t, s, answer, key, "*.apps.ocp4."+zone, "api.ocp4."+zone, zone, "10.20.129.5", "2001:db8:10::5")
	requireProfile(t, s, sign(t, tenant, fields{"csr": csr, "ip_sans": "10.20.129.5"}), key, "10.20.129.5")

	served := tls.Certificate{Certificate: [][]byte{answer.leaf.Raw}, PrivateKey: key}
	for _, text := range answer.Chain {
		served.Certificate = append(served.Certificate, decode(t, text))
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{served}})
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.Close()
		}
	}()
	for name, good := range map[string]bool{
		"console.apps.ocp4." + zone: true, "api.ocp4." + zone: true, zone: true, "10.20.129.5": true, "2001:db8:10::5": true,
		"apps.ocp4." + zone: false, "a.b.apps.ocp4." + zone: false, "10.20.129.6": false,
	} {
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: s.CA.Roots(), ServerName: name}}
		conn, err := dialer.DialContext(t.Context(), "tcp", listener.Addr().String())
		if !good {
			require.ErrorAs(t, err, &x509.HostnameError{}, name)
			continue
		}
		require.NoError(t, err, name)
		require.NoError(t, conn.Close())
	}
}

func TestWithEveryOptInEachBadNameIsStillRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	s, tenant := openSite(t)
	issuer, err := s.CA.Sign(write(t, s.Operator, generate, fields{"key_type": "ec"}).Text("csr"), func(cert *x509.Certificate) {
		cert.ExcludedDNSDomains = []string{"admin.lab." + zone}
		cert.ExcludedIPRanges = []*net.IPNet{{IP: net.IP{10, 20, 129, 128}, Mask: net.CIDRMask(25, 32)}}
	})
	require.NoError(t, err)
	write(t, s.Operator, setSigned, fields{"certificate": siteca.PEM(issuer, s.CA.Site)})
	csr := newCSR(t)
	for _, c := range [][3]string{
		{"labels", "*.*", "one asterisk"},
		{"labels", "**", "one asterisk"},
		{"labels", "api.*", "one asterisk"},
		{"labels", "a*.apps", "one asterisk"},
		{"labels", "*.@", "only letters"},
		{"labels", "a..b", "a label is empty"},
		{"labels", "api." + zone, "looks like a full name"},
		{"labels", "*." + stack.Domain, "looks like a full name"},
		{"labels", "*." + strings.Repeat("a.", (253-len(zone))/2-1) + "a", "at most 253"},
		{"labels", "*.lab", "name constraints"},
		{"common_name", "*." + stack.Domain, "outside the tenant's zone"},
		{"common_name", stack.Domain, "outside the tenant's zone"},
		{"common_name", "129.20.10.in-addr.arpa", "outside the tenant's zone"},
		{"ip_sans", "10.20.130.0", "outside the tenant's subnet"},
		{"ip_sans", "::10.20.129.1", "outside the tenant's subnet"},
		{"ip_sans", "::ffff:10.20.129.1", "write 10.20.129.1"},
		{"ip_sans", "2001:db8:10::1%eth0", "names an interface"},
		{"ip_sans", "10.20.129.010", "no leading zeros"},
		{"ip_sans", "10.20.129.0/24", "not an IP address"},
		{"ip_sans", "10.20.129.200", "name constraints"},
	} {
		refused(t, tenant.Login, "sign", fields{"csr": csr, c[0]: c[1]}, c[2])
	}
	refused(t, tenant.Login, "sign", fields{"csr": csr, "labels": manyLabels(100), "ip_sans": "10.20.129.1"}, "at most 100")
}

func TestReuseFollowsAddressesURLsAndOptIns(t *testing.T) {
	t.Parallel()
	s, tenant := openSite(t)
	request := fields{"csr": newCSR(t), "labels": "*", "ip_sans": "10.20.129.1,10.20.129.2"}
	first := sign(t, tenant, request)
	request["ip_sans"] = "10.20.129.2,10.20.129.1"
	require.Equal(t, first.Serial, sign(t, tenant, request).Serial)
	request["ip_sans"] = "10.20.129.2"
	require.False(t, sign(t, tenant, request).Reused)

	const base = "https://bao.example.net/v1/tenant-pki"
	write(t, s.Operator, "config", fields{"base_url": base})
	leaf := sign(t, tenant, request).leaf
	require.Regexp(t, "^"+base+"/issuer/[0-9a-f]+/crl$", strings.Join(leaf.CRLDistributionPoints, " "))
	require.Regexp(t, "^"+base+"/issuer/[0-9a-f]+/der$", strings.Join(leaf.IssuingCertificateURL, " "))

	write(t, s.Operator, "tenants/tdemo", fields{wildcards: false})
	refused(t, tenant.Login, "sign", request, wildcards)
}

// Under any mix of opt-ins, a request is signed exactly if each part of it is the tenant's and has all that it needs.
func TestNoMixOfOptInsReachesPastTheZoneOrTheNetworks(t *testing.T) {
	seedRapid(t)
	s, tenant := openSite(t)
	key := newKey(t)
	csr := csrFrom(t, key, greedy("bao."+stack.Domain))
	type part struct {
		text  string
		needs []string
	}
	never := []string{"what nobody has"}
	labels := rapid.SampledFrom([]part{
		{"api", nil}, {"www", nil}, {"@", []string{apex}}, {"*", []string{wildcards}}, {"api.ocp4", []string{subdomains}},
		{"a.b.c.other", []string{subdomains}}, {"*.apps", []string{wildcards, subdomains}}, {"*.*", never}, {"a.*", never},
	})
	addresses := rapid.SampledFrom([]part{
		{"10.20.129.0", []string{ipSANs}}, {"10.20.129.255", []string{ipSANs}}, {"2001:db8:10:ffff::1", []string{ipSANs}},
		{"10.20.128.255", never}, {"10.20.130.0", never}, {"2001:db8:11::", never}, {"::ffff:10.20.129.1", never},
	})
	text := func(p part) string { return p.text }
	outcomes := map[bool]int{}

	rapid.Check(t, func(rt *rapid.T) {
		optIns := fields{}
		for _, name := range []string{subdomains, wildcards, apex, ipSANs} {
			optIns[name] = rapid.IntRange(0, 3).Draw(rt, name) < 3
		}
		write(t, s.Operator, "tenants/tdemo", optIns)
		base := rapid.SampledFrom([]string{zone, zone, zone, zone, stack.Domain, "other." + stack.Domain}).Draw(rt, "zone")
		allowed := base == zone
		take := func(parts []part) (texts []string) {
			for _, p := range parts {
				texts = append(texts, p.text)
				allowed = allowed && !slices.ContainsFunc(p.needs, func(name string) bool { return optIns[name] != true })
			}
			return texts
		}
		sent := take(rapid.SliceOfNDistinct(labels, 1, 2, text).Draw(rt, "labels"))
		ips := take(rapid.SliceOfNDistinct(addresses, 0, 1, text).Draw(rt, "addresses"))
		var names []string
		for _, label := range sent {
			names = append(names, strings.TrimPrefix(label+"."+base, "@."))
		}
		body := fields{"csr": csr, "alt_names": strings.Join(names, ","), "ip_sans": strings.Join(ips, ",")}
		if base == zone && rapid.Bool().Draw(rt, "by label") {
			body["labels"], body["alt_names"] = sent, ""
		}
		response, err := tenant.Write(t.Context(), "sign", body)
		outcomes[allowed]++
		if !allowed {
			require.Equal(rt, http.StatusBadRequest, stack.Status(err), "%v", err)
			return
		}
		require.NoError(rt, err)
		requireProfile(rt, s, parseSigned(rt, response), key, append(names, ips...)...)
	})
	require.Len(t, outcomes, 2, "the generator must reach both outcomes")
}
