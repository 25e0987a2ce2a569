package sitepages

import (
	"context"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

func confirmSuspension(r *web.Request) error {
	_, tenant, err := readTenant(r, r.PathValue("tenant"))
	if err != nil {
		return err
	}
	return r.Confirm(web.Confirmation{
		Title: "Suspend " + tenant.Name + "?",
		Text:  "Its names go on resolving, and nothing is deleted. Until you resume it, these stop:",
		Losses: []string{
			"All its keys, so that none of its records can be changed.",
			"Signing and ACME, so that none of its certificates can be renewed.",
		},
		Button: "Suspend tenant", Cancel: tenantPath(tenant.Name),
	})
}

func suspend(r *web.Request) error { return setSuspended(r, true, "Suspended") }

func resume(r *web.Request) error { return setSuspended(r, false, "Resumed") }

func setSuspended(r *web.Request, suspended bool, done string) error {
	client, tenant, err := readTenant(r, r.PathValue("tenant")) // A write to a tenant that has been deleted would make it anew.
	if err != nil {
		return err
	}
	_, err = client.Tenants().Write(r.Context(), tenant.Name, api.TenantRequest{Suspended: &suspended})
	if err != nil {
		return err
	}
	return r.Redirect(tenantPath(tenant.Name), done+" "+tenant.Name+".")
}

func confirmDeletion(r *web.Request) error {
	client, tenant, err := readDetails(r)
	if err != nil {
		return err
	}
	losses, err := lossesOf(r.Context(), client.Tenant(tenant.Name), tenant)
	if err != nil {
		return err
	}
	return r.Confirm(web.Confirmation{
		Title: "Delete " + tenant.Name + "?",
		Text: "Its names stop resolving. The DNS servers keep the records for seven days, but the rest cannot be brought back. " +
			"To stop a tenant and lose nothing, suspend it. This goes:",
		Losses: losses, Type: tenant.Name, Button: "Delete tenant", Cancel: tenantPath(tenant.Name),
	})
}

// lossesOf says what goes with a tenant. It reads no secret.
func lossesOf(ctx context.Context, client api.TenantClient, tenant tenantDetails) ([]string, error) {
	zones := slices.Concat([]string{tenant.Zone}, tenant.FurtherZones, tenant.ReverseZones)
	losses := []string{counted(len(zones), "zone", zones)}
	if tenant.Usage.RecordsKnown {
		losses = append(losses, web.Count(tenant.Usage.TotalRecords, "record")+" in them, as the DNS servers last counted")
	} else {
		losses = append(losses, "All records in them, which no DNS server has counted yet")
	}
	for _, kind := range []struct {
		noun string
		list func(context.Context) ([]string, error)
	}{{"key", client.Keys().List}, {"role", client.Roles().List}, {"peer", client.Peers().List}} {
		names, err := kind.list(ctx)
		if err != nil {
			return nil, err
		}
		if len(names) > 0 {
			losses = append(losses, counted(len(names), kind.noun, names))
		}
	}
	losses = append(losses, "Any short-lived keys and ACME accounts")
	if tenant.Usage.ValidCertificates == 0 {
		return losses, nil
	}
	valid := api.InventoryQuery{Group: api.CurrentCertificates, EndsFrom: api.UnixTime(time.Now().Unix()), Limit: maxNamed}
	inventory, err := client.Inventory(ctx, valid)
	var names []string
	for _, c := range inventory.Certificates {
		all := slices.Concat(c.Names, c.URISANs, c.IPSANs)
		names = append(names, all[:min(len(all), 1)]...)
	}
	return append(losses, counted(tenant.Usage.ValidCertificates, "valid certificate", names)+", which will be revoked"), err
}

func deleteTenant(r *web.Request) error {
	client, tenant, err := readTenant(r, r.PathValue("tenant"))
	if err != nil {
		return err
	}
	if !r.Typed(tenant.Name) {
		return confirmDeletion(r)
	}
	if err := client.Tenants().Delete(r.Context(), tenant.Name); err != nil {
		return err
	}
	return r.Redirect("/site/tenants", "Deleted "+tenant.Name+".")
}
