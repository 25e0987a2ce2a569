package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// signPaths serves sign, under each prefix.
type signPaths struct {
	sessions   sessions
	signer     certificates.Signer
	requesters requesters
}

func (p signPaths) routes() []route {
	takes := fields{
		"csr": field(framework.TypeString, "The request, in PEM. Only its key is used: "+
			"P-256, P-384, or RSA of 2048 to 8192 bits. Required."),
		"usage": field(framework.TypeString, "server, which is the default, or client. A client needs allow_client_certs, "+
			"takes one label, and gets the URI spiffe://<domain>/<tenant>/<label> in place of names."),
		"labels": field(framework.TypeCommaStringSlice, "Up to 100 labels, each of which becomes <label>.<tenant>.<domain>. "+
			"The first is the CN. The operator can allow api.ocp4, *.apps and @ too."),
		"zone": field(framework.TypeString, "Another of the tenant's forward zones, for labels to go in."),
		"common_name": field(framework.TypeString, "In place of labels, for clients of the built-in PKI: "+
			"a full name that a label could have asked for, in any of the tenant's zones. Such a request always gets a new certificate."),
		"alt_names": field(framework.TypeCommaStringSlice, "Further full names, like common_name."),
		"ip_sans": field(framework.TypeCommaStringSlice, "Addresses in the tenant's subnet or networks, "+
			"if the operator has set allow_ip_sans."),
		"ttl":    field(framework.TypeDurationSecond, "A lifetime shorter than cert_ttl."),
		"holder": holderField,
		"force":  field(framework.TypeBool, "Sign a new certificate even if an earlier one could be returned."),

		"uri_sans":   field(framework.TypeCommaStringSlice, "For clients of the built-in PKI. It must be empty."),
		"other_sans": field(framework.TypeCommaStringSlice, "For clients of the built-in PKI. It must be empty."),
		"format":     field(framework.TypeString, "For clients of the built-in PKI. It must be pem."),
		"exclude_cn_from_sans": field(framework.TypeBool, "For clients of the built-in PKI. "+
			"With either value the CN is among the names, since TLS clients read only those."),
		"remove_roots_from_chain": field(framework.TypeBool, "For clients of the built-in PKI. With either value the chain has no root."),
	}
	returns := fields{
		"certificate":   field(framework.TypeString, "The certificate, in PEM."),
		"issuing_ca":    field(framework.TypeString, "The CA that signed it, in PEM."),
		"ca_chain":      chainField,
		"serial_number": field(framework.TypeString, "The serial number, in hex with colons."),
		"not_before":    field(framework.TypeInt64, "When the certificate starts, in Unix seconds."),
		"expiration":    field(framework.TypeInt64, "When the certificate ends, in Unix seconds."),
		"renew_at":      field(framework.TypeInt64, "From when the same request gets a new certificate, in Unix seconds."),
		"names":         field(framework.TypeStringSlice, "The DNS names in the certificate."),
		"ip_sans":       field(framework.TypeStringSlice, "The addresses in the certificate."),
		"usage":         usageField,
		"uri_sans":      uriSANsField,
		"reused":        field(framework.TypeBool, "Whether this is an earlier certificate, returned again."),
	}
	signAt := func(pattern, name string, prefix tenantPrefix, synopsis string) route {
		return route{
			pattern:  pattern,
			name:     name,
			segments: prefix.segments,
			synopsis: synopsis,
			help: "The names come from labels, never from the CSR. " +
				"The same key, names and ttl get the same certificate until it is due for renewal, so it is safe to ask on every run.",
			operations: operations{
				logical.UpdateOperation: {summary: synopsis, takes: takes, returns: returns, handle: p.sessions.forMembers(prefix, p.sign)},
			},
		}
	}
	const own = "Sign a certificate for the caller's own tenant."
	return []route{
		signAt("sign", "certificate", selfPrefix, own),
		signAt("sign/"+site.Self, "self-certificate", selfPrefix, own), // Before sign/<tenant>, which would match it.
		signAt(asPrefix.pattern+"/sign", "as-tenant-certificate", asPrefix, own),
		signAt("sign/"+segment("tenant"), "tenant-certificate", operatorPrefix,
			"Sign a certificate for any tenant, as the operator."),
	}
}

func (p signPaths) sign(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	input, err := signInput(c)
	if err != nil {
		return nil, err
	}
	session.Requester, err = p.requesters.of(c)
	if err != nil {
		return nil, err
	}
	holder, err := holderOf(c)
	if err != nil {
		return nil, err
	}
	cert, err := p.signer.SignFor(ctx, session, input, holder)
	if err != nil {
		return nil, err
	}
	return &logical.Response{Warnings: cert.Warnings, Data: map[string]any{
		"certificate":   pemfile.EncodeCertificate(cert.X509.Raw),
		"issuing_ca":    cert.Issuer.PEM[0],
		"ca_chain":      cert.Issuer.PEM,
		"serial_number": profile.Serial(cert.X509.SerialNumber),
		"not_before":    cert.X509.NotBefore.Unix(),
		"expiration":    cert.X509.NotAfter.Unix(),
		"renew_at":      cert.RenewAt.Unix(),
		"names":         orEmpty(cert.X509.DNSNames),
		"ip_sans":       texts(cert.X509.IPAddresses),
		"usage":         string(cert.Issuer.Usage),
		"uri_sans":      texts(cert.X509.URIs),
		"reused":        cert.Reused,
	}}, nil
}

func signInput(c *call) (profile.Input, error) {
	for _, name := range []string{"uri_sans", "other_sans"} {
		if len(get[[]string](c, name)) > 0 {
			c.fail(name, refusal.Invalid("certificates hold no such names but a client's URI, which the engine builds: leave this empty"))
		}
	}
	if format := get[string](c, "format"); format != "" && format != "pem" {
		c.fail("format", refusal.Invalid("%s is not offered: use pem", refusal.Quote(format)))
	}
	input := profile.Input{
		CSR:        get[string](c, "csr"),
		Usage:      usageOf(c),
		Labels:     get[[]string](c, "labels"),
		CommonName: get[string](c, "common_name"),
		AltNames:   get[[]string](c, "alt_names"),
		IPSANs:     get[[]string](c, "ip_sans"),
		Force:      get[bool](c, "force"),
	}
	set(c, "zone", &input.Zone, hostname.Parse)
	setDuration(c, "ttl", &input.TTL)
	return input, c.err
}
