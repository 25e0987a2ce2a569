package tenantres

import (
	"context"
	"fmt"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/records"
)

// checkUnused refuses a zone whose deletion would lose a record, or revoke a certificate.
func (r *Zone) checkUnused(ctx context.Context, client api.TenantClient, tenant api.Tenant, name string) error {
	const orForce = "or apply force = true to the zone and destroy it then"
	zone, err := client.Zones().Get(ctx, name)
	if err != nil {
		return err
	}
	for _, pool := range zone.Pools {
		found, err := r.recordsIn(ctx, tenant.Name, pool, name)
		if err != nil {
			// The cause is not wrapped, so that no error of this look can pass for the zone's being gone.
			return fmt.Errorf("cannot tell whether %s has records in pool %s: %s: try again, %s", name, pool, err.Error(), orForce)
		}
		if len(found) > 0 {
			first := found[0].Header()
			return fmt.Errorf("%s still has records in pool %s (%d, such as %s %s): delete them, %s",
				name, pool, len(found), first.Name, dns.Type(first.Rrtype), orForce)
		}
	}
	serial, err := certificateNeeding(ctx, client, tenant, name)
	if serial != "" {
		return fmt.Errorf("certificate %s has a name in %s, and would be revoked: revoke it first, %s", serial, name, orForce)
	}
	return err
}

// recordsIn leaves out what the server makes by itself: the SOA, and the delegations of the tenant's zones.
func (r *Zone) recordsIn(ctx context.Context, tenant, pool, zone string) ([]dns.RR, error) {
	owner, err := r.Connection.CurrentOwner(ctx, tenant)
	if err != nil {
		return nil, err
	}
	var all []dns.RR
	err = r.Connection.Publish(ctx, owner, pool, func(publisher *records.Publisher) error {
		all, err = publisher.Client.Transfer(ctx, zone)
		return err
	})
	zones := owner.Zones()
	return slices.DeleteFunc(all, func(rr dns.RR) bool {
		header := rr.Header()
		isApex := slices.Contains(zones, dns.CanonicalName(header.Name))
		return isApex && slices.Contains([]uint16{dns.TypeSOA, dns.TypeNS, dns.TypeDS}, header.Rrtype)
	}), err
}

// certificateNeeding returns the serial number of a valid certificate with a name that no other of the tenant's zones holds.
func certificateNeeding(ctx context.Context, client api.TenantClient, tenant api.Tenant, zone string) (string, error) {
	holdsZone := func(other string) bool { return other != zone && dns.IsSubDomain(other, zone) }
	if holdsZone(tenant.Zone) || slices.ContainsFunc(tenant.FurtherZones, holdsZone) {
		return "", nil
	}
	isLost := func(name string) bool {
		holdsName := func(other string) bool { return other != zone && dns.IsSubDomain(other, name) }
		return dns.IsSubDomain(zone, name) && !slices.ContainsFunc(tenant.FurtherZones, holdsName)
	}
	certs, err := client.Certificates(ctx)
	for _, cert := range certs {
		if cert.State == api.CertificateValid && slices.ContainsFunc(cert.Names, isLost) {
			return cert.SerialNumber, nil
		}
	}
	return "", err
}
