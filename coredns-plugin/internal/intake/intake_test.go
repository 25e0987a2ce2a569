package intake_test

import (
	"net/netip"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/quota"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

var client = netip.MustParseAddr("192.0.2.200")

func newIntake(t *testing.T) (*intake.Intake, *zoneset.Zone, *coretest.Log) {
	s, log := coretest.Store(t), &coretest.Log{}
	c := coretest.Committer(t, s)
	z := coretest.CreateZones(t, c, dnstest.Origin)
	in := &intake.Intake{
		Keys: keyring.New(c.Zones), Views: &views.Views{}, Polls: &poller.Group{}, Committer: c,
		History: &history.Recorder{Log: log}, Reads: &quota.Reads{Committer: c}, Store: s, Now: coretest.Now,
	}
	in.Keys.Serve([]string{coretest.Pool})
	in.Keys.Update(coretest.Pool, coretest.Changed(coretest.Tenant(dnstest.Origin)))
	in.Views.Serve([]*views.View{{Pool: c.Zones.Pool(coretest.Pool)}})
	return in, z, log
}

func TestWhatMayNotWaitIsDeclinedWithoutATrace(t *testing.T) {
	in, _, log := newIntake(t)
	for _, c := range []struct {
		zone, secret string
		atOnce       bool
	}{{dnstest.Origin, coretest.Secret, true}, {dnstest.Origin, "wrong", false}, {"new.test.", coretest.Secret, false}} {
		m, sig := coretest.Sign(t, new(dns.Msg).SetUpdate(c.zone), dnstest.Origin, c.secret)
		_, ok := in.Authenticate(m, sig, client, false)
		assert.Equal(t, c.atOnce, ok, c)
	}
	assert.Zero(t, log.Count("NOTAUTH"))

	m, sig := coretest.Sign(t, new(dns.Msg).SetUpdate(dnstest.Origin), dnstest.Origin, "wrong")
	request, _ := in.Authenticate(m, sig, client, true)
	assert.Nil(t, request.Key)
	assert.Equal(t, 1, log.Count("NOTAUTH"))
}

func TestEachOutcomeOfAnUpdateIsAnEventWithItsData(t *testing.T) {
	in, z, _ := newIntake(t)
	sign := func(lines ...string) *dnsrequest.Request {
		m, sig := coretest.Sign(t, dnstest.Update(t, dnstest.Origin, lines...), dnstest.Origin, coretest.Secret)
		request, _ := in.Authenticate(m, sig, client, true)
		return request
	}
	add := sign("add www TXT a")
	for _, request := range []*dnsrequest.Request{add, add, sign("del other"), sign("nxdomain www")} {
		done := make(chan struct{})
		in.Submit(request, update.Lease{}, func(*refusal.Refusal) { close(done) })
		<-done
	}

	events, refused := in.ReadHistory(z.Name, add.Key)
	require.Nil(t, refused)
	byOutcome := map[history.Outcome]history.Event{}
	for _, e := range events {
		byOutcome[e.Outcome] = e
	}
	require.Len(t, byOutcome, 4)
	assert.Equal(t, dnstest.Name("www"), byOutcome[history.Changed].Added[0].Owner)
	assert.Equal(t, refusal.NameInUse, byOutcome[history.Refused].Refusal.Rule)
	assert.Equal(t, client, byOutcome[history.Repeated].Source)
}
