package backends_test

import (
	"bytes"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/fakefreeipa"
	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

var freeIPAHarness = harness{
	provider: "freeipa",
	start:    startFreeIPA,
	// With the apex, this is past the 100 entries that a search gives by default.
	manyHosts: 120,
	cannot: map[situation]string{
		severalPages:  "a search has no pages",
		ambiguousZone: "a zone's name is its key in the directory",
		batches:       "each name is a request of its own",
		caaRecords:    "the API has no CAA",
	},
}

func init() { harnesses = append(harnesses, freeIPAHarness) }

const (
	ipaZone = "corp.example.net."
	// ipaBadAddress gets past FreeIPA's checks by ldapmodify.
	ipaBadAddress = "192.0.2.300"
)

type freeIPA struct {
	*fakefreeipa.Server
	env []string
}

func startFreeIPA(t *testing.T, proxy *faultproxy.Proxy) backEnd {
	fake := fakefreeipa.New("127.0.0.1", ipaZone, reverseZone)
	fake.With(func(s *fakefreeipa.State) { s.SessionLasts = 25 })
	server := httptest.NewTLSServer(proxy.Handler(fake, faultproxy.API{Classify: classifyFreeIPA, Throttle: fakefreeipa.Throttle}))
	t.Cleanup(server.Close)
	ca := filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, stack.WriteFile(ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
	return &freeIPA{Server: fake, env: []string{
		"IPA_HOST=" + server.Listener.Addr().String(), "TENANTCTL_IPA_CA_CERT=" + ca,
		"IPA_USER=" + fakefreeipa.User, "IPA_PASS=" + fakefreeipa.Password,
	}}
}

func classifyFreeIPA(_ *http.Request, body []byte) faultproxy.Kind {
	switch {
	case bytes.Contains(body, []byte(`"dnsrecord_find"`)):
		return faultproxy.Page
	case bytes.Contains(body, []byte(`"dnsrecord_`)):
		return faultproxy.Write
	}
	return faultproxy.Other
}

func (f *freeIPA) Zone() string  { return ipaZone }
func (f *freeIPA) Env() []string { return f.env }

func (f *freeIPA) Records(_ *testing.T, zone string) (rrs []dns.RR) {
	f.With(func(s *fakefreeipa.State) { rrs = s.Zones[zone].Records(zone) })
	return rrs
}

func (f *freeIPA) Put(_ *testing.T, zone string, rrs ...dns.RR) {
	f.With(func(s *fakefreeipa.State) {
		for _, rr := range rrs {
			h := rr.Header()
			entry := ipaEntry(s.Zones[zone], fakefreeipa.Label(h.Name, zone))
			attribute := strings.ToLower(dns.Type(h.Rrtype).String()) + "record"
			entry[attribute] = append(entry[attribute], strings.TrimPrefix(rr.String(), h.String()))
			entry["dnsttl"] = []string{strconv.Itoa(int(h.Ttl))}
		}
	})
}

func ipaEntry(zone *fakefreeipa.Zone, label string) fakefreeipa.Entry {
	if zone.Entries[label] == nil {
		zone.Entries[label] = fakefreeipa.Entry{}
	}
	return zone.Entries[label]
}

func (f *freeIPA) MakeForeign(_ *testing.T, name string) string {
	f.With(func(s *fakefreeipa.State) {
		ipaEntry(s.Zones[ipaZone], fakefreeipa.Label(name, ipaZone))["arecord"] = []string{ipaBadAddress}
	})
	return "cannot be read"
}

func (f *freeIPA) IsForeign(_ *testing.T, name string) (is bool) {
	f.With(func(s *fakefreeipa.State) {
		is = slices.Equal(s.Zones[ipaZone].Entries[fakefreeipa.Label(name, ipaZone)]["arecord"], []string{ipaBadAddress})
	})
	return is
}
