// Package crash_test kills bin/coredns, fills its disk and damages its files, and checks what it had acknowledged.
package crash_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/signedzone"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

const patience = 30 * time.Second

// world is a site with one tenant, and a DNS server that has not been started.
type world struct {
	site   *stack.Site
	server *stack.CoreDNS
	tenant *stack.Tenant
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))}
	w.tenant = stacktest.Onboard(t, w.site, "tdemo", stack.Fields{"index": 1, "auto_ptr": true, "max_records": 0, "max_update_rate": 0})
	w.server = stacktest.StoppedCoreDNS(t, w.site, stack.CoreDNSConfig{})
	return w
}

func (w *world) start(t *testing.T) {
	t.Helper()
	require.NoError(t, w.server.Start(t.Context()))
	require.NoError(t, w.server.WaitFirstPoll(t.Context()))
}

// exchange goes over TCP, where a client learns of a crash at once. A nil key leaves m unsigned.
func (w *world) exchange(m *dns.Msg, key *stack.Key) (*dns.Msg, error) {
	client := dns.Client{Net: "tcp", Timeout: patience}
	if key != nil {
		client.TsigSecret = key.Sign(m)
	}
	reply, _, err := client.Exchange(m, w.server.Addr().String())
	return reply, err
}

// header has a short TTL, since each step of DNSSEC waits for the longest in the zone.
func header(name string, rrtype uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET, Ttl: 1}
}

// add publishes a TXT record, and returns the rcode or what else went wrong.
func (w *world) add(tenant *stack.Tenant, label string, text ...string) string {
	m := new(dns.Msg).SetUpdate(tenant.Zone)
	m.Insert([]dns.RR{&dns.TXT{Hdr: header(label+"."+tenant.Zone, dns.TypeTXT), Txt: append(text, label)}})
	reply, err := w.exchange(m, &tenant.Key)
	if err != nil {
		return err.Error()
	}
	return dns.RcodeToString[reply.Rcode]
}

func (w *world) awaitAdd(t *testing.T, tenant *stack.Tenant, label string) {
	t.Helper()
	stacktest.Eventually(t, "an update to succeed", func() error {
		if got := w.add(tenant, label); got != "NOERROR" {
			return fmt.Errorf("it got %s", got)
		}
		return nil
	})
}

func (w *world) transfer(t *testing.T, m *dns.Msg) (records []dns.RR) {
	t.Helper()
	transfer := dns.Transfer{ReadTimeout: patience, TsigSecret: w.tenant.Key.Sign(m)}
	envelopes, err := transfer.In(m, w.server.Addr().String())
	require.NoError(t, err)
	for e := range envelopes {
		require.NoError(t, e.Error)
		records = append(records, e.RR...)
	}
	return records
}

// version is a zone at one serial.
type version struct {
	zone    string
	serial  uint32
	records map[string]dns.RR // by their text, without the SOA
	// signing is empty for an unsigned zone, and proofs is how many of the records it adds.
	signing signedzone.Summary
	proofs  int
}

func (w *world) axfr(t *testing.T, zone string) version {
	t.Helper()
	records := w.transfer(t, new(dns.Msg).SetAxfr(zone))
	v := version{zone: zone, records: map[string]dns.RR{}, signing: verified(t, records)}
	for _, r := range records {
		if signedzone.IsProof(r) {
			v.proofs++
		}
		if soa, ok := r.(*dns.SOA); ok {
			v.serial = soa.Serial
		} else {
			v.records[r.String()] = r
		}
	}
	return v
}

// size leaves out what signing adds.
func (v version) size() int { return len(v.records) - v.proofs }

// labels is the first labels of the zone's TXT records.
func (v version) labels() (labels []string) {
	for _, r := range v.records {
		if r.Header().Rrtype == dns.TypeTXT {
			labels = append(labels, strings.TrimSuffix(r.Header().Name, "."+v.zone))
		}
	}
	return labels
}

// follow asks for an IXFR as a secondary would, and requires that its steps lead from one version to the other. It
// returns false if the server sent the whole zone, as it may.
func (w *world) follow(t *testing.T, from, to version) (incremental bool) {
	t.Helper()
	records := w.transfer(t, new(dns.Msg).SetIxfr(from.zone, from.serial, ".", "."))
	if len(records) > 1 && records[1].Header().Rrtype != dns.TypeSOA {
		return false
	}
	have := map[string]bool{}
	for text := range from.records {
		have[text] = true
	}
	serial, adding := from.serial, true
	for _, r := range records[1:max(1, len(records)-1)] {
		soa, isSOA := r.(*dns.SOA)
		if isSOA && adding && serial == to.serial {
			break // A step of DNSSEC has come since.
		}
		switch {
		case isSOA && adding:
			require.Equal(t, serial, soa.Serial, "the journal has a gap")
			adding = false
		case isSOA:
			serial, adding = soa.Serial, true
		case adding:
			have[r.String()] = true
		default:
			require.True(t, have[r.String()], "the journal deletes %s, which is not there", r)
			delete(have, r.String())
		}
	}
	require.Equal(t, to.serial, serial)
	require.Len(t, have, len(to.records))
	for text := range to.records {
		require.True(t, have[text], "the journal lacks %s", text)
	}
	return true
}
