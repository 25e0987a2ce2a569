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

	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

const (
	probeTTL = 2 * time.Minute
	fudge    = 300
)

// probe is a new key, which the DNS server can know only if it follows the feed now.
type probe struct {
	key          engine.Key
	tenant       engine.Tenant
	server, zone string
}

// checkPrimary checks a pool's update server, and reports whether it follows the feed.
func (c *checkup) checkPrimary(ctx context.Context, p *pool) bool {
	if len(p.tenants) == 0 {
		c.note("feed", Skipped, "", "pool %s has no tenant whose key could show it", p.Name)
		return false
	}
	pr, err := c.newProbe(ctx, p)
	if err != nil {
		c.fail("feed", "do as the error says, until `bao write "+word(c.credsPath(pr.tenant))+" ttl=1m` works", "pool %s: there is no key to try: %v", p.Name, err)
		return false
	}
	if c.config == nil {
		p.Addresses, p.UpdateServer = pr.key.Addresses, pr.key.Server
	}

	var reply *dns.Msg
	var asked time.Time
	errUnknown := errors.New("it does not know a key that OpenBao has just made")
	err = fault.Retry(ctx, min(c.Timeout, probeTTL/2), func(error) { c.Progress("waiting for %s to learn of a new key", pr.server) }, func() (err error) {
		asked = time.Now()
		reply, err = c.signed(ctx, pr, "udp", new(dns.Msg).SetQuestion(pr.zone, dns.TypeSOA).SetEdns0(ednsSize, false))
		if tsigError(reply) == dns.RcodeBadKey {
			return fault.Unavailable("%w", errUnknown)
		}
		return err
	})
	if theirs, told := serverTime(reply); told && !c.checkClock("dns-clock", pr.server, theirs, asked, time.Now()) && err != nil {
		return false // The key may have failed by that clock alone.
	}
	switch {
	case reply == nil:
		return c.fail("feed", c.reachMend(p, "update_server"), "pool %s: the update server %s does not answer over UDP: %v", p.Name, pr.server, err)
	case failureReason(reply) != "":
		return c.fail("feed", failureMend, "pool %s: %s answers SERVFAIL for %s: %q",
			p.Name, pr.server, pr.zone, failureReason(reply))
	case err != nil:
		return c.fail("feed", c.feedMend(p), "pool %s: %s does not follow the feed: %v", p.Name, pr.server, err)
	case soaOf(reply, pr.zone) == nil:
		return c.fail("feed", c.feedMend(p), "pool %s: %s knows a new key, but answers %s for %s", p.Name, pr.server, dns.RcodeToString[reply.Rcode], pr.zone)
	}
	c.pass("feed", "pool %s: %s knows a key that OpenBao has just made", p.Name, pr.server)
	c.checkUpdate(ctx, p, pr)
	return true
}

func (c *checkup) credsPath(tenant engine.Tenant) string {
	if c.config != nil {
		return c.client.Path("tenants/" + tenant.Name + "/creds")
	}
	return c.client.Self("creds")
}

func (c *checkup) newProbe(ctx context.Context, p *pool) (pr probe, err error) {
	pr.tenant = p.tenants[0]
	fields := engine.Fields{"ttl": probeTTL.String(), "pool": p.Name}
	if roles := slices.Sorted(maps.Keys(pr.tenant.Roles)); len(roles) > 0 {
		fields["role"] = cmp.Or(c.Role, roles[0])
	}
	pr.key, err = engine.Write[engine.Key](ctx, c.client, c.credsPath(pr.tenant), fields)
	pr.server, pr.zone = withPort(cmp.Or(c.Server, pr.key.Server)), dns.Fqdn(pr.tenant.Zone)
	return pr, err
}

func (c *checkup) reachMend(p *pool, field string) string {
	return fmt.Sprintf("start the DNS server and open its port for UDP and TCP, or have the operator run `bao write %s %s=IP`", c.path("pools/"+p.Name), field)
}

func (c *checkup) feedMend(p *pool) string {
	return fmt.Sprintf("read the DNS server's log. Its Corefile must name this OpenBao, mount %s and pool %s, and `bao token capabilities %s` must give read for its token",
		c.Mount, p.Name, c.path("dns/feed/"+p.Name))
}

// checkUpdate sends only a prerequisite. That passes the same checks of key and source as a change, and changes nothing.
func (c *checkup) checkUpdate(ctx context.Context, p *pool, pr probe) {
	update := new(dns.Msg).SetUpdate(pr.zone)
	update.RRsetUsed([]dns.RR{&dns.ANY{Hdr: dns.RR_Header{Name: pr.zone, Rrtype: dns.TypeSOA}}})
	reply, err := c.signed(ctx, pr, "tcp", update)
	if err != nil {
		c.fail("update", c.reachMend(p, "update_server"), "pool %s: %s takes no update over TCP: %v", p.Name, pr.server, err)
		return
	}
	if reply.Rcode == dns.RcodeSuccess {
		c.pass("update", "pool %s: %s takes updates of %s", p.Name, pr.server, pr.zone)
		return
	}
	state, why := Failed, c.reason(ctx, pr, dns.RcodeToString[reply.Rcode])
	mend := "read the DNS server's log, or run `tenantctl dns history --tenant " + word(pr.tenant.Name) + "`"
	if strings.Contains(why, "allow_update_from") {
		mend = fmt.Sprintf("send updates from elsewhere, or have the operator add this machine with `bao write %s allow_update_from=PREFIXES`", c.path("tenants/"+pr.tenant.Name))
		if c.config != nil {
			state = Warning // The operator's machine need not be one of the tenant's.
		}
	}
	c.note("update", state, mend, "pool %s: %s answers an update of %s with %s", p.Name, pr.server, pr.zone, why)
}

// reason returns the history's account of the probe's refusal, or else the rcode.
func (c *checkup) reason(ctx context.Context, pr probe, rcode string) string {
	query := new(dns.Msg).SetQuestion("history."+pr.zone, dns.TypeTXT)
	query.Question[0].Qclass = dns.ClassCHAOS
	if reply, err := c.signed(ctx, pr, "tcp", query); err == nil {
		for _, record := range slices.Backward(reply.Answer) {
			if event, ok := record.(*dns.TXT); ok {
				if head, why, found := strings.Cut(strings.Join(event.Txt, ""), " "+rcode); found && strings.Contains(head, "key="+pr.key.Name) {
					return rcode + why
				}
			}
		}
	}
	return rcode
}

// signed returns the reply also where its signature fails, since that reply says why.
func (c *checkup) signed(ctx context.Context, pr probe, network string, m *dns.Msg) (*dns.Msg, error) {
	name := dns.Fqdn(pr.key.Name)
	m.SetTsig(name, dns.Fqdn(pr.key.Algorithm), fudge, time.Now().Unix())
	reply, err := c.exchange(ctx, &dns.Client{Net: network, TsigSecret: map[string]string{name: pr.key.Secret}}, pr.server, m)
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
