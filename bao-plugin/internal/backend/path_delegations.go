package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/delegation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
	"github.com/tenantzone/tenantzone/internal/dnskey"
)

// delegationPaths serves delegations.
type delegationPaths struct {
	tenants tenancy.Tenants
	dnssec  tenancy.DNSSEC
}

func (p delegationPaths) routes() []route {
	return []route{{
		pattern:  "delegations",
		name:     "delegations",
		synopsis: "What sends the site's resolver, or a parent zone, to the tenants' zones.",
		help:     "Covers the site zones, and every zone that none of those leads to. Read it again when any of these change.",
		operations: operations{logical.ReadOperation: {
			summary: "Read the parent's side of the tenants' zones.",
			takes: fields{
				"format": field(framework.TypeString,
					"unbound (the default) or bind for a resolver, or zone for records in the parent zones."),
				"pool": field(framework.TypeString, "Cover only this pool. Without it, each zone goes to its first pool."),
				"parent": field(framework.TypeString, "Cover only the zones below this name. "+
					"With format zone, the answer can then be included in that zone."),
				"glue": field(framework.TypeBool, "With format zone: whether to add addresses for the name servers inside the parent. "+
					"The default is true."),
			},
			returns: fields{
				"config": field(framework.TypeString, "A file to include."),
				"options": field(framework.TypeString,
					"With format bind: a file to include inside options, for a resolver that validates or has aliases. "+
						"Otherwise empty."),
				"aliases": field(framework.TypeString, "With format bind, if a network is smaller than a /24: the zone file that "+
					"config names, with the CNAMEs of RFC 2317. Otherwise empty."),
				"unconfirmed": field(framework.TypeStringSlice, "With format zone: the zones whose DS records, or lack of them, "+
					"the DNS servers have not confirmed. Leave the DS records that their parents have."),
			},
			handle: p.readDelegations,
		}},
	}}
}

func (p delegationPaths) readDelegations(ctx context.Context, c *call) (*logical.Response, error) {
	var parent hostname.Name
	glue := true
	setBool(c, "glue", &glue)
	set(c, "parent", &parent, hostname.Parse)
	if c.err != nil {
		return nil, c.err
	}
	zones, err := p.tenants.DelegatedZones(ctx, get[string](c, "pool"))
	if err != nil {
		return nil, err
	}
	zones = delegation.Below(zones, parent)
	if err := p.addAnchors(ctx, zones); err != nil {
		return nil, err
	}
	var config, options, aliases string
	var warnings []string
	unconfirmed := []string{}
	switch format := get[string](c, "format"); format {
	case "", "unbound":
		config = delegation.Unbound(zones)
	case "bind":
		config, options = delegation.BIND(zones), delegation.BINDOptions(zones)
		aliases, warnings = delegation.BINDAliases(zones)
	case "zone":
		config, warnings = delegation.Records(zones, parent, glue)
		unconfirmed = delegation.Unconfirmed(zones)
	default:
		return nil, refusal.Invalid("format: %s is not offered: use unbound, bind or zone", refusal.Quote(format))
	}
	if len(zones) == 0 && !parent.IsZero() {
		warnings = append(warnings, "parent: no zone lies below "+parent.String()+": check the name")
	}
	data := map[string]any{"config": config, "options": options, "aliases": aliases, "unconfirmed": unconfirmed}
	return &logical.Response{Warnings: warnings, Data: data}, nil
}

func (p delegationPaths) addAnchors(ctx context.Context, zones []delegation.Zone) error {
	type keys struct {
		anchors     []dnskey.Public
		unconfirmed bool
	}
	byPool := map[string]keys{}
	for i, zone := range zones {
		found, known := byPool[zone.Pool.Name]
		if !known {
			pool, err := p.dnssec.Get(ctx, zone.Pool.Name)
			if err != nil {
				return err
			}
			found.anchors, _ = pool.Anchors() // A pool that has none keeps its exceptions from validation.
			found.unconfirmed = pool.Unconfirmed()
			byPool[zone.Pool.Name] = found
		}
		zones[i].Anchors, zones[i].Unconfirmed = found.anchors, found.unconfirmed
	}
	return nil
}
