package dnssec_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// startSecondaries starts a BIND and a Knot that have nothing but the configuration that the engine gave.
func (w *world) startSecondaries() (bind, knot tool.Server) {
	w.t.Helper()
	bindPort := stacktest.Port(w.t)
	knotAddr := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), stacktest.Port(w.t).Number())
	bindPeer := w.write(poolPath+"/peers/bind", fields{"address": bindPort.V4().String()})
	knotPeer := w.write(poolPath+"/peers/knot", fields{"address": knotAddr.String()})
	w.settle()
	named := tool.NamedConfig{Port: bindPort, Options: bindPeer.Text("bind_options"), Body: bindPeer.Text("bind_config")}
	knotd := tool.KnotConfig{Addr: knotAddr, Body: knotPeer.Text("knot_config")}
	return tool.StartNamed(w.t, named).Server, tool.StartKnot(w.t, knotd).Server
}

// awaitCopies waits until a secondary has the primary's SOA of each zone, and the same signature for it.
func (w *world) awaitCopies(secondary tool.Server, zones ...string) {
	w.t.Helper()
	for _, zone := range zones {
		stacktest.Eventually(w.t, fmt.Sprint(secondary.Addr, " to have ", zone), func() error {
			want, got := ask(w.t, w.server.Addr(), zone, dns.TypeSOA), ask(w.t, secondary.Addr, zone, dns.TypeSOA)
			if !slices.Equal(texts(want.Answer), texts(got.Answer)) {
				return fmt.Errorf("it has %v, and the primary %v", got.Answer, want.Answer)
			}
			return nil
		})
	}
}

func TestSecondariesServeValidAnswersThroughAnEnablingUpdatesAndARenewal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t), nil)
	w.onboard(nil)
	g := w.generator(*firstSeed)
	g.churn(60)
	bind, knot := w.startSecondaries()
	awaitBoth := func(zones ...string) {
		t.Helper()
		w.awaitCopies(bind, zones...)
		w.awaitCopies(knot, zones...)
	}
	requireValid := func() {
		t.Helper()
		awaitBoth(allZones...)
		for _, secondary := range []tool.Server{bind, knot} {
			g.requireValidAnswers(secondary.Addr, 100, map[string]int{})
		}
	}
	awaitBoth(allZones...)

	w.write(poolPath, fields{"dnssec": true})
	w.awaitState("on")
	requireValid()

	bindLogged, knotLogged := len(bind.Process.Log()), len(knot.Process.Log())
	for i := range 3 {
		w.add(ownZone, fmt.Sprintf("h%d.deep.new 1 A 10.20.129.%d", i, 100+i))
		awaitBoth(ownZone)
	}
	m := new(dns.Msg).SetUpdate(ownZone)
	m.RemoveName(parseZone(t, "h0.deep.new."+ownZone+" 1 A 10.20.129.100"))
	w.send(m)
	requireValid()
	// The whole zone has hundreds of records.
	require.Regexp(t, `transfer of 'tdemo\..* 1 messages, \d\d records`, bind.Process.Log()[bindLogged:])
	require.NotRegexp(t, `transfer of 'tdemo\..* \d{3,} records|failed`, bind.Process.Log()[bindLogged:])
	require.Regexp(t, `\[tdemo\.\S+ IXFR, incoming, .* finished`, knot.Process.Log()[knotLogged:])
	require.NotRegexp(t, `AXFR|fallback`, knot.Process.Log()[knotLogged:])

	const expire = 100 * 24 * time.Hour
	w.write(poolPath, fields{"expire": expire.String()})
	lastServed := time.Now().Add(expire).Unix()
	w.awaitSignaturesPast(lastServed)
	requireValid()
	for _, secondary := range []tool.Server{bind, knot} {
		signatures := only[*dns.RRSIG](ask(t, secondary.Addr, "h1.deep.new."+ownZone, dns.TypeA).Answer)
		require.Greater(t, int64(signatures[0].Expiration), lastServed)
	}

	late := stacktest.Onboard(t, w.site, "tlate", nil)
	w.settle()
	awaitBoth(late.Zone, siteZone)
	for _, secondary := range []tool.Server{bind, knot} {
		requireSecure(t, w.validatorOf(secondary.Addr), "missing."+late.Zone, dns.TypeA, "NXDOMAIN")
	}
}
