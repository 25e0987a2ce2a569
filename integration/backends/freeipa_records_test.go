package backends_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/fakefreeipa"
	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
)

// ipaWorld is a world with FreeIPA, for what only that has.
type ipaWorld struct {
	*world
	*freeIPA
}

func newIPAWorld(t *testing.T) ipaWorld {
	t.Helper()
	t.Parallel()
	w := newWorld(t, freeIPAHarness)
	return ipaWorld{w, w.backEnd.(*freeIPA)}
}

func (w ipaWorld) store(label string, entry fakefreeipa.Entry) {
	w.With(func(s *fakefreeipa.State) { s.Zones[ipaZone].Entries[label] = entry })
}

func (w ipaWorld) state() (state fakefreeipa.State) {
	w.With(func(s *fakefreeipa.State) { state = *s })
	return state
}

// fails requires an exit code, and a text in the output.
func (w ipaWorld) fails(code int, text string, args ...string) string {
	w.t.Helper()
	out, got := w.run(args...)
	require.Contains(w.t, out, text)
	require.Equal(w.t, code, got, out)
	return out
}

func TestFreeIPAChangesANameInOneCommand(t *testing.T) {
	w := newIPAWorld(t)
	w.store("www", fakefreeipa.Entry{"arecord": {"192.0.2.1"}, "mxrecord": {"10 mail"}, "txtrecord": {"two words"}})
	w.must("dns", "set", "www", "MX", "20 relay.example.org.", "--ttl", "60")
	assert.Equal(t, []string{"www 60 A 192.0.2.1", "www 60 MX 20 relay.example.org.", `www 60 TXT "two" "words"`}, w.contents())
	w.must("dns", "remove", "www")
	assert.Equal(t, []string{"dnsrecord_mod www", "dnsrecord_mod www"}, w.state().Writes)
	assert.NotContains(t, w.state().Zones[ipaZone].Entries, "www")
}

func TestFreeIPAKeepsWhatSomeoneAddsMeanwhile(t *testing.T) {
	for name, meanwhile := range map[string][]string{"beside the old value": {`"old"`, `"theirs"`}, "in its place": {`"theirs"`}} {
		t.Run(name, func(t *testing.T) {
			w := newIPAWorld(t)
			w.store("www", fakefreeipa.Entry{"txtrecord": {`"old"`}})
			w.With(func(s *fakefreeipa.State) {
				s.BeforeWrite = func(s *fakefreeipa.State) { s.Zones[ipaZone].Entries["www"]["txtrecord"] = meanwhile }
			})
			w.must("dns", "remove", "www", "TXT", "old")
			assert.Equal(t, []string{`www 86400 TXT "theirs"`}, w.contents())
		})
	}
}

func TestFreeIPAFinishesARemovalWhoseReplyWasLost(t *testing.T) {
	w := newIPAWorld(t)
	w.store("www", fakefreeipa.Entry{"arecord": {"192.0.2.1"}, "txtrecord": {"old"}})
	w.proxy.Set(faultproxy.Plan{Fault: faultproxy.Applied, Kind: faultproxy.Write, Nth: 1})
	w.must("dns", "remove", "www", "TXT")
	assert.Equal(t, []string{"www 86400 A 192.0.2.1"}, w.contents())
}

func TestFreeIPATakesNameServersThatDoNotResolve(t *testing.T) {
	w := newIPAWorld(t)
	w.must("dns", "set", "lab", "NS", "ns1.example.org.", "ns2.example.org.")
	w.must("dns", "set", "lab", "NS", "ns2.example.org.", "ns3.example.org.", "--ttl", "60")
	assert.Equal(t, []string{"lab 60 NS ns2.example.org.", "lab 60 NS ns3.example.org."}, w.contents())
	w.must("dns", "remove", "lab", "NS")
	assert.Empty(t, w.contents())
}

func TestFreeIPAUsesNoTruncatedListing(t *testing.T) {
	w := newIPAWorld(t)
	w.Put(t, ipaZone, w.parse("a A 192.0.2.1", "b A 192.0.2.2", "c A 192.0.2.3")...)
	w.With(func(s *fakefreeipa.State) { s.DirectoryLimit = 3 })
	assert.NotContains(t, w.fails(3, "truncated the listing of the zone "+ipaZone, "dns", "list"), "192.0.2.1")
	w.fails(3, "truncated", "dns", "remove", "a")
	w.With(func(s *fakefreeipa.State) { s.DirectoryLimit = 1 })
	w.fails(3, "truncated the listing of the zones", "dns", "add-txt", "4."+reverseZone, "text")
	w.With(func(s *fakefreeipa.State) { s.DirectoryLimit, s.AsHost = 0, true })
	w.fails(3, "only a part of the zone", "dns", "remove", "a")
	assert.Empty(t, w.state().Writes)
}

func TestFreeIPAWritesToNoZoneThatItDoesNotServe(t *testing.T) {
	w := newIPAWorld(t)
	w.With(func(s *fakefreeipa.State) {
		off, forward := fakefreeipa.NewZone(), fakefreeipa.NewZone()
		off.Entries["@"]["idnszoneactive"], forward.Forward = []string{"FALSE"}, true
		s.Zones["off.example.net."], s.Zones["ad.example.net."] = off, forward
	})
	w.fails(3, "dnszone-enable", "dns", "add-txt", "www.off.example.net.", "text")
	w.fails(2, "forward zone", "dns", "add-txt", "www.ad.example.net.", "text")
	assert.Empty(t, w.state().Writes)
}

func TestFreeIPALeavesForeignEntriesAlone(t *testing.T) {
	w := newIPAWorld(t)
	w.store("www", fakefreeipa.Entry{"arecord": {"192.0.2.1"}, "unknownrecord;type257": {`\# 8 000569737375653b`}})
	w.store("_ldap._tcp", fakefreeipa.Entry{"srvrecord": {"0 100 389 ipa"}, "idnstemplateattribute;cnamerecord": {"x._locations"}})
	for text, args := range map[string][]string{
		"would delete": {"dns", "remove", "www", "A"},
		"TTL of 86400": {"dns", "add-txt", "www", "text", "--ttl", "60"},
		"template":     {"dns", "set", "_ldap._tcp", "SRV", "0 0 389 other.example.org."},
	} {
		out, code := w.run(args...)
		assert.NotZero(t, code, out)
		assert.Contains(t, out, text)
	}
	assert.Empty(t, w.state().Writes)
	w.must("dns", "set", "www", "A", "192.0.2.2")
	assert.Equal(t, []string{"_ldap._tcp 86400 SRV 0 100 389 ipa", "www 86400 A 192.0.2.2"}, w.contents())
	assert.Contains(t, w.state().Zones[ipaZone].Entries["www"], "unknownrecord;type257")
}
