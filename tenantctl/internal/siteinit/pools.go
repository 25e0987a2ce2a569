package siteinit

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// ensurePools makes the first pool. Further ones are views that differ in ways that only the operator knows.
func (p *pass) ensurePools(ctx context.Context) error {
	var existing []string
	if p.mounted {
		var err error
		existing, err = p.client.Pools().List(ctx)
		if err != nil {
			return err
		}
	}
	switch {
	case len(p.Pools) > 0:
	case len(existing) == 0 || slices.Contains(existing, "default"):
		p.Pools = []string{"default"}
	case len(existing) == 1:
		p.Pools = existing
	default:
		return fault.Usage("the site has the pools %s: name the one that %s is for with --pool", strings.Join(existing, ", "), p.Dir)
	}
	for _, name := range p.Pools[1:] {
		if !slices.Contains(existing, name) {
			return fault.Usage("--pool: there is no pool %s, and site init makes only the first of the list: write %s first",
				name, p.client.Path("pools/"+name))
		}
	}
	if slices.Contains(existing, p.Pools[0]) {
		return p.completePool(ctx, p.Pools[0])
	}
	return p.createPool(ctx, p.Pools[0], len(existing) == 0)
}

func (p *pass) createPool(ctx context.Context, name string, first bool) error {
	if len(p.Addresses) == 0 {
		return fault.Usage("the new pool %s needs --address, where resolvers and tenants reach its DNS server, such as 10.20.99.30", name)
	}
	p.pool = api.Pool{Name: name, Addresses: p.Addresses, Nameservers: p.Nameservers, SiteZones: p.SiteZones}
	if len(p.Nameservers) == 0 {
		if !first {
			return fault.Usage("the new pool %s needs --nameserver, a name for its DNS server that no other pool has", name)
		}
		p.pool.Nameservers = []string{"ns1." + p.site.Domain}
	}
	if p.SiteZones == nil && first {
		if strings.HasSuffix("."+p.openBaoHost(), "."+p.site.Domain) {
			return fault.Usage("the pool would serve %s, and so hide OpenBao's name %s from the resolver's clients: "+
				`give --site-zone "" to keep the domain where it is served now, or name the site zones and add that record to them`,
				p.site.Domain, p.openBaoHost())
		}
		network, _ := netip.ParsePrefix(p.site.TenantNetwork)
		p.pool.SiteZones = append([]string{p.site.Domain}, reverseSiteZones(network, cmp.Or(p.site.TenantPrefixLength, 24))...)
	}
	step := fmt.Sprintf("write pools/%s: nameservers=%s addresses=%s site_zones=%s", name,
		strings.Join(p.pool.Nameservers, ","), strings.Join(p.pool.Addresses, ","), strings.Join(p.pool.SiteZones, ","))
	request := api.PoolRequest{Nameservers: p.pool.Nameservers, Addresses: p.pool.Addresses, SiteZones: p.pool.SiteZones}
	if p.DNSSEC == nil && first || p.DNSSEC != nil && *p.DNSSEC {
		p.pool.DNSSEC, request.DNSSEC = true, new(true)
		step += " dnssec=true"
	}
	return p.writePool(ctx, step, request)
}

// completePool gives a pool that exists site zones only if they are named, since they take names from whoever serves them now.
func (p *pass) completePool(ctx context.Context, name string) (err error) {
	p.pool, err = p.client.Pools().Get(ctx, name)
	if err != nil {
		return err
	}
	inMount := "pools/" + name
	spellAddress := func(address string) string { return endpoint(address).String() }
	err = cmp.Or(
		p.checkSame(inMount, "addresses", asSet(p.pool.Addresses, spellAddress), asSet(p.Addresses, spellAddress)),
		p.checkSame(inMount, "nameservers", asSet(p.pool.Nameservers, plainName), asSet(p.Nameservers, plainName)),
		p.checkSame(inMount, "site_zones", asSet(p.pool.SiteZones, plainName), asSet(p.SiteZones, plainName)),
	)
	if err != nil {
		return err
	}
	if err := p.completeDNSSEC(ctx); err != nil {
		return err
	}
	if len(p.pool.SiteZones) > 0 || len(p.SiteZones) == 0 {
		return nil
	}
	p.pool.SiteZones = p.SiteZones
	return p.writePool(ctx, "write "+inMount+": site_zones="+strings.Join(p.SiteZones, ","), api.PoolRequest{SiteZones: p.SiteZones})
}

// completeDNSSEC turns signing on for a pool that exists only if that is asked for, and never off.
func (p *pass) completeDNSSEC(ctx context.Context) error {
	inMount := "pools/" + p.pool.Name
	switch {
	case p.DNSSEC == nil || *p.DNSSEC == p.pool.DNSSEC:
		return nil
	case p.pool.DNSSEC:
		return p.checkSame(inMount, "dnssec", "true", "false")
	}
	p.pool.DNSSEC = true
	p.note("The resolver's files get trust anchors once the zones are signed: run this again when `tenantctl site status` shows dnssec on.")
	return p.writePool(ctx, "write "+inMount+": dnssec=true", api.PoolRequest{DNSSEC: new(true)})
}

func (p *pass) writePool(ctx context.Context, step string, request api.PoolRequest) error {
	p.poolChanges = !p.acts
	return p.do(step, func() error {
		_, err := p.client.Pools().Write(ctx, p.pool.Name, request)
		return err
	})
}

// asSet spells a list so that its order and repeats do not count.
func asSet(list []string, spell func(string) string) string {
	var spelled []string
	for _, entry := range list {
		spelled = append(spelled, spell(entry))
	}
	slices.Sort(spelled)
	return strings.Join(slices.Compact(spelled), ",")
}

// reverseSiteZones returns reverse zones that lie above those of all the tenants in a network. It takes in addresses outside
// the network only where those are private, since a site zone hides what the rest of the world says of them.
func reverseSiteZones(network netip.Prefix, tenantLength int) []string {
	if !network.Addr().Is4() || network.Bits() < 8 || tenantLength < network.Bits() {
		return nil
	}
	// Reverse zones are cut at whole octets, and a tenant's are at the first cut that is not above its subnet.
	aboveTenants := min((tenantLength-1)/8*8, 24)
	enclosing := netip.PrefixFrom(network.Addr(), min(network.Bits()/8*8, aboveTenants)).Masked()
	switch {
	case isPrivate(enclosing):
		network = enclosing
	case network.Bits() > aboveTenants:
		return nil
	}
	var names []string
	for _, zone := range reverse.Zones(network) {
		names = append(names, plainName(zone.String()))
	}
	return names
}

// privateNetworks is those of RFC 1918 and RFC 4193.
var privateNetworks = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("fc00::/7"),
}

func isPrivate(network netip.Prefix) bool {
	return slices.ContainsFunc(privateNetworks, func(private netip.Prefix) bool {
		return private.Bits() <= network.Bits() && private.Contains(network.Addr())
	})
}
