package checkup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/dnskey"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/tenantctl/internal/resolver"
)

// chain sorts a pool's top zones by what vouches for them. A zone can be in several lists.
type chain struct {
	// broken has a DS and none that matches a key, and stray has such a DS beside a good one.
	broken, stray []string
	// lacking has a DS but not that of the newest key, and lingering has one although signing is to end.
	lacking, lingering []string
	// rejected fails at the resolver, with no wrong DS to explain that. anchored is validated there, with no DS known.
	rejected, anchored []string
	// unasked is signed, and has a parent that gave no answer. why is the first reason.
	unasked []string
	why     error

	validated int
}

// checkChain asks the resolver, since that shows both what the parents have and what its own trust anchors make of the zones.
func (c *checkup) checkChain(ctx context.Context, p *pool, state api.DNSSEC, zones []signedZone) {
	if c.settings.Resolver == resolver.None {
		c.note("chain", Skipped, "", "pool %s: the resolver is set to %s, so no parent is asked for its DS", p.Name, resolver.None)
		return
	}
	asked, err := resolver.New(c.settings.Resolver, c.answerTimeout())
	if err != nil {
		c.note("chain", Skipped, "", "%v", err)
		return
	}
	changing := state.State == api.DNSSECRolling || state.State == api.DNSSECLeaving
	var found chain
	// silent spares a site that is offline a wait for each zone. It has the names directly above the zones whose parents failed.
	silent := map[string]bool{}
	for _, z := range zones {
		verdict, err := asked.Validation(ctx, z.name)
		if err != nil {
			c.note("chain", Skipped, "", "pool %s: the resolver %s gives no answer for %s", p.Name, asked.Address(), z.name)
			return
		}
		var set []*dns.DS
		if !z.parentHere && (len(z.keys) > 0 || verdict == resolver.Rejected) {
			_, above, _ := strings.Cut(z.name, ".")
			if !silent[above] {
				set, err = asked.ParentDS(ctx, z.name)
				silent[above] = err != nil
			}
			if silent[above] {
				found.addUnasked(z, err)
			}
		}
		z.leaving = z.leaving || state.State == api.DNSSECLeaving
		changing = changing || z.leaving || len(z.wanted) > 1
		found.add(z, comingKeys(state, z.name), set, verdict)
	}
	c.reportChain(p, asked.Address(), found, changing, len(zones))
}

// comingKeys returns the engine's keys that a zone is to have. The newest may not have reached it yet.
func comingKeys(state api.DNSSEC, zone string) (keys []*dns.DNSKEY) {
	name, _ := dnsname.Parse(zone) // A server has just answered for it.
	for _, k := range state.Keys {
		if k.State == api.SigningKeyPending || k.State == api.SigningKeyActive {
			keys = append(keys, dnskey.Public(k.PublicKey).DNSKEY(name, 0))
		}
	}
	return keys
}

func (ch *chain) addUnasked(z signedZone, err error) {
	ch.unasked = append(ch.unasked, z.name)
	if ch.why == nil {
		ch.why = err
	}
}

// add judges a zone by its parent's DS set, which is empty if it is not known.
func (ch *chain) add(z signedZone, coming []*dns.DNSKEY, set []*dns.DS, verdict resolver.Verdict) {
	named := func(key *dns.DNSKEY) bool {
		return slices.ContainsFunc(set, func(ds *dns.DS) bool { return matches(ds, key) })
	}
	unnamed := func(key *dns.DNSKEY) bool { return !named(key) }
	isStray := func(ds *dns.DS) bool {
		return !slices.ContainsFunc(slices.Concat(z.keys, coming), func(key *dns.DNSKEY) bool { return matches(ds, key) })
	}
	if len(set) > 0 && !slices.ContainsFunc(z.keys, named) {
		ch.broken = append(ch.broken, z.name)
		return
	}
	if verdict == resolver.Rejected {
		ch.rejected = append(ch.rejected, z.name)
	}
	if verdict == resolver.Validated {
		ch.validated++
		if len(set) == 0 && !z.parentHere {
			ch.anchored = append(ch.anchored, z.name)
		}
	}
	// A zone lists its keys in no order, and the one that goes need not be named. Only the engine says which is the newest.
	needed := coming
	if len(coming) == 0 {
		needed = z.wanted
	}
	switch {
	case len(set) == 0:
	case z.leaving:
		ch.lingering = append(ch.lingering, z.name)
	case slices.ContainsFunc(needed, unnamed):
		ch.lacking = append(ch.lacking, z.name)
	case slices.ContainsFunc(set, isStray):
		ch.stray = append(ch.stray, z.name)
	}
}

func matches(ds *dns.DS, key *dns.DNSKEY) bool {
	own := key.ToDS(ds.DigestType)
	return own != nil && own.KeyTag == ds.KeyTag && own.Algorithm == ds.Algorithm && strings.EqualFold(own.Digest, ds.Digest)
}

// reportChain names every zone, since each has a parent that someone must see to. changing says that a key is to be retired.
func (c *checkup) reportChain(p *pool, address string, found chain, changing bool, zones int) {
	before := len(c.findings)
	report := func(names []string, state State, mend, what string) {
		if len(names) > 0 {
			c.note("chain", state, mend, "pool %s: %s: %s", p.Name, what, strings.Join(names, ", "))
		}
	}
	const cached = " The resolver shows a change once the TTL of the DS has passed"
	source := fmt.Sprintf("`tenantctl sync delegations`, `tenantctl dns ds ZONE` or `bao read %s zone=ZONE`",
		c.quotedPath("pools/"+p.Name+"/dnssec/ds"))
	install := fmt.Sprintf("the operator gives the resolver the present text of `bao read -field=config %s pool=%s`, and reloads it",
		c.quotedPath("delegations"), p.Name)

	report(found.broken, Failed, "remove that DS, or replace it by "+source+"."+cached,
		"the parent's DS matches no key of these zones, so validating resolvers reject them")
	report(found.rejected, Failed, install+". If that is done, check its clock",
		"the resolver "+address+" rejects these zones, as it does when its trust anchor, or a DS above them, matches no key")
	report(found.lacking, Warning, "before retire, add it by "+source+"."+cached, "the parents of these zones lack the new DS")
	report(found.lingering, Warning, "before retire, remove it."+cached, "the parents of these zones still have a DS")
	report(found.stray, Warning, "keep only the DS of "+source+"."+cached, "the parents of these zones also have a DS that matches no key")
	unasked := fmt.Sprintf("the resolver %s does not tell the DS of these zones (%v)", address, found.why)
	if changing {
		report(found.anchored, Warning, "before retire, "+install+". No query shows whether that is done",
			"the resolver "+address+" validates these zones by a trust anchor")
		report(found.unasked, Warning, "before retire, look at any parent that they have, or name another --resolver", unasked)
	}
	if len(c.findings) == before {
		c.pass("chain", "pool %s: the resolver %s validates %d of the %d top zones, and rejects none",
			p.Name, address, found.validated, zones)
	}
	if !changing && len(found.unasked) > 0 {
		c.note("chain", Skipped, "", "pool %s: %s: %s", p.Name, unasked, firstFew(found.unasked))
	}
}
