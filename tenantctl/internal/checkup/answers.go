package checkup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/tenantctl/internal/resolver"
)

// checkAnswers asks each of a pool's addresses for each zone, as a resolver would. It returns those that have them all.
func (c *checkup) checkAnswers(ctx context.Context, p *pool, followsFeed bool) (answering []string) {
	zones := p.zones()
	for _, address := range p.Addresses {
		address = rfc2136.HostPort(address)
		// A view may keep its zones from this machine. A tenant cannot read whether there is one.
		inView := len(p.MatchClients) > 0 || c.config == nil && followsFeed && address == rfc2136.HostPort(p.UpdateServer)
		found, err := c.askAddress(ctx, address, zones)
		missing := found.zones
		switch {
		case err != nil:
			c.fail("answers", c.reachMend(p, "addresses"), "pool %s: %s does not answer %v", p.Name, address, err)
		case len(missing) == 0:
			c.pass("answers", "pool %s: %s answers for all zones (%d)", p.Name, address, len(zones))
			answering = append(answering, address)
		case found.failure != "":
			c.fail("answers", failureMend, "pool %s: %s answers SERVFAIL for %s: %q", p.Name, address, firstFew(missing), found.failure)
		case inView && found.refused == len(missing):
			mend := fmt.Sprintf("if it should, the operator adds it with `bao write %s match_clients=PREFIXES`",
				c.quotedPath("pools/"+p.Name))
			c.note("answers", Warning, mend, "pool %s: %s does not show %s to this machine", p.Name, address, firstFew(missing))
		default:
			mend := fmt.Sprintf("if it is a secondary, give it the configuration from `bao read %s`. If not, %s",
				c.quotedPath("pools/"+p.Name+"/peers/PEER"), c.feedMend(p))
			c.fail("answers", mend, "pool %s: %s has no authority for %s", p.Name, address, firstFew(missing))
		}
	}
	return answering
}

// ednsSize is the size of answer that a query offers to take. Only a query with EDNS is told the reason for a failure.
const ednsSize = 1232

const failureMend = "the operator does as that reason says, or runs `tenantctl doctor` and reads the DNS server's log"

// missingZones is the zones that an address has no authority for.
type missingZones struct {
	zones []string
	// refused is how many of them got REFUSED.
	refused int
	// failure is the first reason that came with a SERVFAIL.
	failure string
}

func (c *checkup) askAddress(ctx context.Context, address string, zones []string) (missingZones, error) {
	var found missingZones
	ask := func(network, zone string) (*dns.Msg, error) {
		query := new(dns.Msg).SetQuestion(dns.Fqdn(zone), dns.TypeSOA).SetEdns0(ednsSize, false)
		query.RecursionDesired = false
		reply, err := c.exchange(ctx, &dns.Client{Net: network}, address, query)
		if err != nil {
			return nil, fmt.Errorf("over %s: %w", strings.ToUpper(network), err)
		}
		return reply, nil
	}
	// Any answer shows that UDP gets through. The zones go over TCP, which no rate limit drops.
	if _, err := ask("udp", "invalid"); err != nil {
		return missingZones{}, err
	}
	for _, zone := range zones {
		reply, err := ask("tcp", zone)
		if err != nil {
			return missingZones{}, err
		}
		if soa := resolver.SOAOf(reply, zone); soa != nil && reply.Authoritative {
			c.soaSources[zone] = append(c.soaSources[zone], resolver.Source(soa))
			continue
		}
		found.zones = append(found.zones, zone)
		found.failure = cmp.Or(found.failure, resolver.FailureReason(reply))
		if reply.Rcode == dns.RcodeRefused {
			found.refused++
		}
	}
	return found, nil
}

// checkDelegation wants from the resolver the SOA that the pool's own servers gave, and not that of a zone of the same
// name elsewhere.
func (c *checkup) checkDelegation(ctx context.Context) {
	if len(c.soaSources) == 0 {
		return
	}
	if c.settings.Resolver == resolver.None {
		c.note("delegation", Skipped, "", "the resolver is set to %s", resolver.None)
		return
	}
	asked, err := resolver.New(c.settings.Resolver, c.answerTimeout())
	if err != nil {
		c.fail("delegation", "name one with `tenantctl doctor --resolver IP`", "%v", err)
		return
	}
	mend := resolver.Mend(c.quotedPath("delegations"))
	misses, err := asked.Check(ctx, c.soaSources)
	if err != nil {
		c.fail("delegation", "check that it runs, or name another with --resolver. If it does run, "+mend, "%v", err)
		return
	}
	var wrong []string
	for _, miss := range misses {
		wrong = append(wrong, miss.String())
	}
	if len(wrong) > 0 {
		c.fail("delegation", mend, "the resolver %s does not lead to %s", asked.Address(), firstFew(wrong))
		return
	}
	c.pass("delegation", "the resolver %s leads to all zones (%d)", asked.Address(), len(c.soaSources))
}

// exchange asks a second time after silence, since one lost datagram is no fault.
func (c *checkup) exchange(ctx context.Context, client *dns.Client, server string, m *dns.Msg) (*dns.Msg, error) {
	client.Timeout, client.UDPSize = c.answerTimeout(), dns.DefaultMsgSize
	reply, err := c.sockets.exchange(ctx, client, server, m)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.session.Progressf("%s is silent; asking again", server)
		reply, err = c.sockets.exchange(ctx, client, server, m)
	}
	return reply, err
}
