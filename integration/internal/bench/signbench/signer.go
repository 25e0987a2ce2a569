package signbench

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"strings"
	"sync"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

const (
	tenant = "acme"
	zone   = tenant + "." + stack.Domain
	// maxCerts is out of reach, but not 0, so that the engine still counts.
	maxCerts = 1_000_000
)

// keyKind is the kind of a CA's key.
type keyKind struct {
	name, keyType string
	bits          int
}

var (
	rsa3072 = keyKind{"RSA 3072", "rsa", 3072}
	p256    = keyKind{"P-256", "ec", 256}
)

// signer is a mount that signs for one tenant, and a token with an entity that may ask it to.
type signer struct {
	url, token string
	// operator may list the certificates, at certs.
	operator *stack.Client
	certs    string
	issuer   *x509.Certificate
	// naming returns the fields that ask for a label in the zone.
	naming func(label string) map[string]string

	ordered int
	serials sync.Map
}

// newEngine mounts the engine. The site is of use for its logins.
func newEngine(ctx context.Context, host *stack.Host, kind keyKind) (*signer, *stack.Site, error) {
	site, err := host.NewSite(ctx, "sign-"+strings.ToLower(rand.Text()[:8]))
	if err != nil {
		return nil, nil, err
	}
	defer site.Close() // No DNS server needs its port.
	if err := site.Configure(ctx); err != nil {
		return nil, nil, err
	}
	issuer, err := ceremony(ctx, site.Operator.Client, stack.Fields{"key_type": kind.keyType, "key_bits": kind.bits})
	if err != nil {
		return nil, nil, err
	}
	admin, err := site.Onboard(ctx, tenant, stack.Fields{"max_certs": maxCerts})
	if err != nil {
		return nil, nil, err
	}
	return &signer{
		url: host.Addr + "/v1/" + site.Mount + "/sign", token: admin.Token(), issuer: issuer,
		operator: site.Operator.Client, certs: "tenants/" + tenant + "/certs",
		naming: func(label string) map[string]string { return map[string]string{"labels": label} },
	}, site, nil
}

// newBuiltIn mounts the built-in PKI beside a site, with a role that stores its certificates and makes no leases.
func newBuiltIn(ctx context.Context, site *stack.Site, kind keyKind) (*signer, error) {
	root, mount := site.Host.Root, site.Mount+"-pki"
	if _, err := root.Write(ctx, "sys/mounts/"+mount, stack.Fields{
		"type": "pki", "config": stack.Fields{"max_lease_ttl": "8760h"},
	}); err != nil {
		return nil, err
	}
	operator, err := stack.NewClient(site.Host.Addr, mount, root.Token())
	if err != nil {
		return nil, err
	}
	issuer, err := ceremony(ctx, operator, stack.Fields{"key_type": kind.keyType, "key_bits": kind.bits, "common_name": "Built-in CA"})
	if err != nil {
		return nil, err
	}
	_, err = operator.Write(ctx, "roles/"+tenant, stack.Fields{
		"allowed_domains": zone, "allow_subdomains": true, "key_type": "ec", "ttl": "8760h", "client_flag": false,
		"no_store": false, "generate_lease": false,
	})
	if err != nil {
		return nil, err
	}
	path := mount + "/sign/" + tenant
	if err := root.API.Sys().PutPolicyWithContext(ctx, mount, fmt.Sprintf(`path %q { capabilities = ["update"] }`, path)); err != nil {
		return nil, err
	}
	login, err := site.NewLogin(ctx, "pki", mount, nil)
	if err != nil {
		return nil, err
	}
	return &signer{
		url: site.Host.Addr + "/v1/" + path, token: login.Token(), issuer: issuer,
		operator: operator, certs: "certs",
		naming: func(label string) map[string]string { return map[string]string{"common_name": label + "." + zone} },
	}, nil
}

// ceremony gives either kind of mount its CA. The root is left out, so that both answer with a chain of two.
func ceremony(ctx context.Context, operator *stack.Client, key stack.Fields) (*x509.Certificate, error) {
	generated, err := operator.Write(ctx, "intermediate/generate/internal", key)
	if err != nil {
		return nil, err
	}
	ca, err := siteca.New(stack.Domain)
	if err != nil {
		return nil, err
	}
	issuer, err := ca.Sign(generated.Text("csr"))
	if err != nil {
		return nil, err
	}
	_, err = operator.Write(ctx, "intermediate/set-signed", stack.Fields{"certificate": siteca.PEM(issuer, ca.Site)})
	return issuer, err
}
