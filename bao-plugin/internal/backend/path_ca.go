package backend

import (
	"cmp"
	"context"
	"strings"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

var chainField = field(framework.TypeStringSlice, "The issuing CA and those above it, in PEM, never the root.")

var (
	usageField = field(framework.TypeString, "server or client.")
	// takesUsage is for the paths that act on the CA of one usage.
	takesUsage = fields{"usage": field(framework.TypeString, "Which CA is meant: that for server certificates, which is the default, "+
		"or with client, that for client certificates.")}
)

// usageOf reads the field usage.
func usageOf(c *call) api.Usage {
	var usage api.Usage
	set(c, "usage", &usage, site.ParseUsage)
	return cmp.Or(usage, api.UsageServer)
}

// fileTakes returns the fields of a path that serves an issuer's file. One that names its issuer has none.
func fileTakes(segments fields) fields {
	if segments["issuer_id"] != nil {
		return nil
	}
	return takesUsage
}

// fileIssuer returns the issuer that such a path names, or else the one that signs for the usage.
func fileIssuer(ctx context.Context, c *call, store *issuers.Store) (*ca.Issuer, error) {
	usage := usageOf(c)
	if c.err != nil {
		return nil, c.err
	}
	return store.IssuerOrActive(ctx, get[string](c, "issuer_id"), usage)
}

// caFile is a form in which an issuer's certificate is served.
type caFile struct {
	form, contentType string
	body              func(*ca.Issuer) []byte
}

// caPaths serves the issuers' certificates as files.
type caPaths struct {
	issuers *issuers.Store
}

func (p caPaths) routes() []route {
	const pemType = "application/pem-certificate-chain"
	var (
		der   = caFile{"DER", "application/pkix-cert", func(i *ca.Issuer) []byte { return i.Chain[0].Raw }} // RFC 2585
		pem   = caFile{"PEM", pemType, func(i *ca.Issuer) []byte { return []byte(i.PEM[0] + "\n") }}
		chain = caFile{"PEM", pemType, func(i *ca.Issuer) []byte { return []byte(strings.Join(i.PEM, "\n") + "\n") }}
	)
	return []route{
		p.caFileRoute(route{pattern: "ca/pem", name: "ca-pem", synopsis: "The certificate of the CA that signs."}, pem),
		p.caFileRoute(route{pattern: "ca_chain", name: "ca-chain", synopsis: "The CA that signs and those above it, without the root."},
			chain),
		p.caFileRoute(route{
			pattern: issuerPattern + "/der", name: "issuer-der", segments: issuerSegment,
			synopsis: "One issuer's certificate, where its leaves point.",
		}, der),
		p.caFileRoute(route{
			pattern: issuerPattern + "/pem", name: "issuer-pem", segments: issuerSegment, synopsis: "One issuer's certificate, in PEM.",
		}, pem),
	}
}

// caFileRoute makes r serve the issuer that its path names, or else the active one.
func (p caPaths) caFileRoute(r route, file caFile) route {
	read := func(ctx context.Context, c *call) (*logical.Response, error) {
		issuer, err := fileIssuer(ctx, c, p.issuers)
		if err != nil {
			return nil, err
		}
		return rawResponse(file.contentType, file.body(issuer)), nil
	}
	r.help = "The answer is a " + file.form + " file, not JSON. No token is needed."
	r.public = true
	r.operations = operations{logical.ReadOperation: {summary: r.synopsis, takes: fileTakes(r.segments), returns: fields{}, handle: read}}
	return r
}
