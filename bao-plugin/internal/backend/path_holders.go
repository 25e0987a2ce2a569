package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

var holderField = field(framework.TypeString, "A name of your choice for one user of the certificate, "+
	"in up to 64 ASCII letters, digits and . _ -. A revoke that names a holder waits for the last of them.")

// holdRoute serves certs/<serial>/hold.
func (p certPaths) holdRoute(prefix tenantPrefix) route {
	return route{
		pattern:  prefix.pattern + "/certs/" + segment("serial") + "/hold",
		name:     prefix.name + "-cert-holder",
		segments: prefix.segments.with(fields{"serial": serialField}),
		synopsis: "A further holder of a certificate.",
		help:     "Does what holder does in sign, for a caller that has the certificate and no CSR. A repeat changes nothing.",
		operations: operations{logical.UpdateOperation: {
			summary: "Add a holder to a certificate.",
			takes:   fields{"holder": holderField},
			returns: fields{"holders": field(framework.TypeInt, "How many holders the certificate has.")},
			handle:  p.sessions.forMembers(prefix, p.hold),
		}},
	}
}

func (p certPaths) hold(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	serial, err := revocation.ParseSerial(get[string](c, "serial"))
	if err != nil {
		return nil, err
	}
	holder, err := holderOf(c)
	if err != nil {
		return nil, err
	}
	if holder == "" {
		return nil, refusal.Invalid("holder is missing: send a name of your choice, and the same one to revoke")
	}
	if _, err := p.inventory.GetWithin(ctx, session, serial); err != nil {
		return nil, err
	}
	holders, err := p.inventory.Hold(ctx, session.Tenant.ID, serial, holder)
	if err != nil {
		return nil, err
	}
	return &logical.Response{Data: map[string]any{"holders": holders}}, nil
}

func holderOf(c *call) (certificates.Holder, error) {
	var holder certificates.Holder
	set(c, "holder", &holder, certificates.ParseHolder)
	return holder, c.err
}
