package checkup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/tenantctl/internal/resolver"
)

const (
	probeTTL = 2 * time.Minute
	// fudge is the seconds by which the clocks may differ for a signature to hold (RFC 8945 section 10).
	fudge = 300
)

// probeKey is a new key, which the DNS server can know only if it follows the feed now.
type probeKey struct {
	key          api.Key
	tenant       string
	server, zone string
	// credsPath is the path in OpenBao that was asked for the key.
	credsPath string
}

// checkPrimary checks a pool's update server, and reports whether it follows the feed, and so knows the key.
func (c *checkup) checkPrimary(ctx context.Context, p *pool) (probeKey, bool) {
	if len(p.tenants) == 0 {
		c.note("feed", Skipped, "", "pool %s has no tenant whose key could show it", p.Name)
		return probeKey{}, false
	}
	probe, err := c.newProbeKey(ctx, p)
	if err != nil {
		mend := "do as the error says, until `bao write " + shellQuote(probe.credsPath) + " ttl=1m` works"
		c.fail("feed", mend, "pool %s: there is no key to try: %v", p.Name, err)
		return probeKey{}, false
	}
	if c.config == nil {
		p.Addresses, p.UpdateServer = probe.key.Addresses, probe.key.Server
	}
	return probe, c.checkFeed(ctx, p, probe)
}

func (c *checkup) checkFeed(ctx context.Context, p *pool, probe probeKey) bool {
	reply, asked, err := c.askUntilKeyIsKnown(ctx, probe)
	if theirs, known := serverTime(reply); known {
		clockIsRight := c.checkClock("dns-clock", probe.server, theirs, asked, time.Now())
		if !clockIsRight && err != nil {
			return false // The key may have failed by that clock alone.
		}
	}
	switch {
	case reply == nil:
		return c.fail("feed", c.reachMend(p, "update_server"), "pool %s: the update server %s does not answer over UDP: %v",
			p.Name, probe.server, err)
	case resolver.FailureReason(reply) != "":
		return c.fail("feed", failureMend, "pool %s: %s answers SERVFAIL for %s: %q",
			p.Name, probe.server, probe.zone, resolver.FailureReason(reply))
	case err != nil:
		return c.fail("feed", c.feedMend(p), "pool %s: %s does not follow the feed: %v", p.Name, probe.server, err)
	case resolver.SOAOf(reply, probe.zone) == nil:
		return c.fail("feed", c.feedMend(p), "pool %s: %s knows a new key, but answers %s for %s",
			p.Name, probe.server, dns.RcodeToString[reply.Rcode], probe.zone)
	}
	c.pass("feed", "pool %s: %s knows a key that OpenBao has just made", p.Name, probe.server)
	c.checkUpdate(ctx, p, probe)
	return true
}

// askUntilKeyIsKnown sends a signed query, and repeats it while the server has not yet learned of the key. It returns the
// last reply, and when that was asked for.
func (c *checkup) askUntilKeyIsKnown(ctx context.Context, probe probeKey) (reply *dns.Msg, asked time.Time, err error) {
	onRetry := func(error) { c.session.Progressf("waiting for %s to learn of a new key", probe.server) }
	err = fault.Retry(ctx, min(c.settings.Timeout, probeTTL/2), onRetry, func() (err error) {
		asked = time.Now()
		query := new(dns.Msg).SetQuestion(probe.zone, dns.TypeSOA).SetEdns0(ednsSize, false)
		reply, err = c.exchangeSigned(ctx, probe, "udp", query)
		if tsigError(reply) == dns.RcodeBadKey {
			return fault.Unavailable("it does not know a key that OpenBao has just made")
		}
		return err
	})
	return reply, asked, err
}

// newProbeKey gets a short-lived key of the pool's first tenant.
func (c *checkup) newProbeKey(ctx context.Context, p *pool) (probeKey, error) {
	tenant := p.tenants[0]
	client, err := c.clientFor(ctx, tenant.Name)
	if err != nil {
		return probeKey{}, err
	}
	request := api.CredsRequest{TTL: api.SecondsOf(probeTTL), Pool: p.Name}
	if roles := slices.Sorted(maps.Keys(tenant.Roles)); len(roles) > 0 {
		request.Role = cmp.Or(c.settings.Role, roles[0])
	}
	creds, err := client.Creds(ctx, request)
	return probeKey{
		key:       creds.Key,
		tenant:    tenant.Name,
		server:    rfc2136.HostPort(cmp.Or(c.settings.Server, creds.Server)),
		zone:      dns.Fqdn(tenant.Zone),
		credsPath: client.Path() + "/creds",
	}, err
}

// clientFor lets the operator act for any tenant. Any other caller has only the one that the session has found.
func (c *checkup) clientFor(ctx context.Context, tenant string) (api.TenantClient, error) {
	if c.config != nil {
		return c.client.Tenant(tenant), nil
	}
	return c.session.Engine(ctx)
}

func (c *checkup) reachMend(p *pool, field string) string {
	return fmt.Sprintf("start the DNS server and open its port for UDP and TCP, or have the operator run `bao write %s %s=IP`",
		c.quotedPath("pools/"+p.Name), field)
}

func (c *checkup) feedMend(p *pool) string {
	return fmt.Sprintf("read the DNS server's log. Its Corefile must name this OpenBao, mount %s and pool %s, "+
		"and `bao token capabilities %s` must give read for its token", c.settings.Mount, p.Name, c.quotedPath("dns/feed/"+p.Name))
}

// checkUpdate sends only a prerequisite. That passes the same checks of key and source as a change, and changes nothing.
func (c *checkup) checkUpdate(ctx context.Context, p *pool, probe probeKey) {
	update := new(dns.Msg).SetUpdate(probe.zone)
	update.RRsetUsed([]dns.RR{&dns.ANY{Hdr: dns.RR_Header{Name: probe.zone, Rrtype: dns.TypeSOA}}})
	reply, err := c.exchangeSigned(ctx, probe, "tcp", update)
	if err != nil {
		c.fail("update", c.reachMend(p, "update_server"), "pool %s: %s takes no update over TCP: %v", p.Name, probe.server, err)
		return
	}
	if reply.Rcode == dns.RcodeSuccess {
		c.pass("update", "pool %s: %s takes updates of %s", p.Name, probe.server, probe.zone)
		return
	}
	state, why := Failed, c.refusalReason(ctx, probe, dns.RcodeToString[reply.Rcode])
	mend := "read the DNS server's log, or run `tenantctl dns history --tenant " + shellQuote(probe.tenant) + "`"
	if strings.Contains(why, "allow_update_from") {
		mend = fmt.Sprintf("send updates from elsewhere, or have the operator add this machine "+
			"with `bao write %s allow_update_from=PREFIXES`", c.quotedPath("tenants/"+probe.tenant))
		if c.config != nil {
			state = Warning // The operator's machine need not be one of the tenant's.
		}
	}
	c.note("update", state, mend, "pool %s: %s answers an update of %s with %s", p.Name, probe.server, probe.zone, why)
}

// refusalReason returns the history's account of why the probe was refused, or else the rcode.
func (c *checkup) refusalReason(ctx context.Context, probe probeKey, rcode string) string {
	query := new(dns.Msg).SetQuestion("history."+probe.zone, dns.TypeTXT)
	query.Question[0].Qclass = dns.ClassCHAOS
	reply, err := c.exchangeSigned(ctx, probe, "tcp", query)
	if err != nil {
		return rcode
	}
	for _, record := range slices.Backward(reply.Answer) {
		event, isText := record.(*dns.TXT)
		if !isText {
			continue
		}
		head, why, found := strings.Cut(strings.Join(event.Txt, ""), " "+rcode)
		if found && strings.Contains(head, "key="+probe.key.KeyName) {
			return rcode + why
		}
	}
	return rcode
}

// exchangeSigned returns the reply even if its signature fails, since that reply says why.
func (c *checkup) exchangeSigned(ctx context.Context, probe probeKey, network string, m *dns.Msg) (*dns.Msg, error) {
	name := dns.Fqdn(probe.key.KeyName)
	m.SetTsig(name, dns.Fqdn(probe.key.Algorithm), fudge, time.Now().Unix())
	client := &dns.Client{Net: network, TsigSecret: map[string]string{name: probe.key.Secret}}
	reply, err := c.exchange(ctx, client, probe.server, m)
	if code := tsigError(reply); code != 0 {
		err = fmt.Errorf("it answers %s", dns.RcodeToString[code])
	} else if err == nil && reply.IsTsig() == nil {
		err = errors.New("its answer is not signed")
	}
	return reply, err
}

func tsigError(reply *dns.Msg) int {
	if reply == nil || reply.IsTsig() == nil {
		return 0
	}
	return int(reply.IsTsig().Error)
}

// serverTime reads a server's clock from its signature. With BADTIME it is in the other data (RFC 8945 section 5.2.3).
func serverTime(reply *dns.Msg) (time.Time, bool) {
	if reply == nil || reply.IsTsig() == nil {
		return time.Time{}, false
	}
	seconds := int64(reply.IsTsig().TimeSigned)
	if tsigError(reply) == dns.RcodeBadTime {
		seconds, _ = strconv.ParseInt(reply.IsTsig().OtherData, 16, 64)
	}
	return time.Unix(seconds, 0), seconds != 0
}
