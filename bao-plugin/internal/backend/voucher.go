package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/vouchers"
	"github.com/tenantzone/tenantzone/internal/voucher"
)

// A voucher comes only on request, so that a key's answer can be passed on whole, and the name of whoever read it stays behind.
var (
	voucherRequest = fields{"with_voucher": field(framework.TypeBool, "Also return the caller's voucher for the key.")}
	voucherFields  = fields{
		"voucher": field(framework.TypeString, "Only for with_voucher: a secret of the caller's own, with which tenantctl puts "+
			"the caller's entity into the history."),
	}
)

// keyHandout answers with a tenant's key, and with the caller's voucher if it asks for that.
type keyHandout struct {
	pools      tenancy.Pools
	identities tenancy.Identities
	vouchers   *vouchers.Issuer
}

func (h keyHandout) response(ctx context.Context, c *call, session *tenancy.Session, key site.Key) (*logical.Response, error) {
	response, err := keyResponse(ctx, h.pools, session.Tenant, key)
	if err != nil || !get[bool](c, "with_voucher") {
		return response, err
	}
	// The key may have been stored by now, and works without a voucher. So a fault here must not withhold it.
	response.Data["voucher"], err = h.voucher(ctx, c, session, key)
	if err != nil {
		response.AddWarning("the key comes without a voucher, so the history will not name you: ask again, and tell the operator")
	}
	return response, nil
}

func (h keyHandout) voucher(ctx context.Context, c *call, session *tenancy.Session, key site.Key) (_ string, err error) {
	person := history.Person{EntityID: c.request.EntityID, Operator: session.Caller == nil}
	if person.EntityID != "" {
		person.EntityName, err = h.identities.EntityName(person.EntityID)
		if err != nil {
			return "", err
		}
	}
	issued, err := h.vouchers.Issue(ctx, voucher.Key{Name: feedlog.WireName(key.KeyName), Secret: key.Secret}, person)
	if err != nil {
		return "", err
	}
	return issued.Encode(), nil
}
