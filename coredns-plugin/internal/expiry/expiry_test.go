package expiry_test

import (
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/expiry"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

func TestASweepRemovesOnlyWhatHasExpiredInAServedPool(t *testing.T) {
	c := coretest.Committer(t, coretest.Store(t))
	z := coretest.CreateZones(t, c, dnstest.Origin)
	coretest.Commit(t, c, func(b *commit.Batch) {
		edit := z.Records().Edit()
		for name, lease := range map[string]time.Duration{"short": -time.Minute, "long": time.Minute} {
			edit.At(dnstest.Name(name)).Put(dns.TypeTXT, 60, zone.Record{Data: "\x01a", Expires: coretest.Start.Add(lease).Unix()})
		}
		b.Add(commit.Edit{Zone: z, Result: edit.Finish()}, journal.Origin{})
	})
	sweeper := expiry.Sweeper{Committer: c, Views: &views.Views{}, Keys: keyring.New(c.Zones), Now: coretest.Now}

	sweeper.Sweep()
	assert.Len(t, dnstest.Dump(z.Records()), 2)
	sweeper.Views.Serve([]*views.View{{Pool: c.Zones.Pool(coretest.Pool)}})
	sweeper.Sweep()
	assert.Equal(t, []string{`long 60 TXT "a"`}, dnstest.Dump(z.Records()))
}
