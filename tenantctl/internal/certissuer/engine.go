package certissuer

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Engine is the tenant-pki engine. It reads each CRL only once, so make a new one for each round of work.
type Engine struct {
	client *api.Client
	tenant func(context.Context) (api.TenantClient, error)
	crls   map[string]crl // By issuer.
}

type crl struct {
	reasons map[string]string // By serial number.
	err     error
}

// NewEngine sends no request. Only Issue calls tenant, so the rest needs no login.
func NewEngine(client *api.Client, tenant func(context.Context) (api.TenantClient, error)) *Engine {
	return &Engine{client: client, tenant: tenant, crls: map[string]crl{}}
}

// Issue is harmless to repeat: the engine returns the certificate that it gave before, for as long as that is right.
func (e *Engine) Issue(ctx context.Context, key *keypair.Key, request certstore.Request, _ *x509.Certificate) (string, time.Time, error) {
	csr, err := key.CSR(nil, nil)
	if err != nil {
		return "", time.Time{}, err
	}
	tenant, err := e.tenant(ctx)
	if err != nil {
		return "", time.Time{}, err
	}
	signed, err := tenant.Sign(ctx, SignRequest(csr, request))
	if api.CodeOf(err) == api.CodeKeyCompromised {
		err = fault.Refused("%w", ErrKeyCompromised)
	}
	return signed.Certificate + "\n" + strings.Join(signed.CAChain, "\n"), signed.RenewAt.Time(), err
}

// SignRequest puts a request, with a CSR in DER, as the engine takes it.
func SignRequest(csr []byte, request certstore.Request) api.SignRequest {
	sign := api.SignRequest{
		CSR: pemtext.Encode("CERTIFICATE REQUEST", csr), Zone: request.Zone, IPSANs: request.Addresses,
		TTL: api.Seconds(request.TTLSeconds),
	}
	if request.Client {
		sign.Usage = api.UsageClient
		sign.Labels = []string{path.Base(request.Names[0])}
		return sign
	}
	for _, name := range request.Names {
		label := strings.TrimSuffix(name, "."+request.Zone)
		if name == request.Zone {
			label = "@"
		}
		sign.Labels = append(sign.Labels, label)
	}
	return sign
}

// SignsWith reports whether a new certificate would come with the pair's chain.
func (e *Engine) SignsWith(ctx context.Context, pair *keypair.Pair) (bool, error) {
	text, err := e.client.CA().For(pair.Usage()).Chain(ctx)
	if err != nil {
		return false, err
	}
	current, err := pemtext.Certificates(text)
	return keypair.Encode(current...) == keypair.Encode(pair.Chain...), err
}

// RevocationReason reads the CRL, which a workload may do too. With no issuer, that is the CRL of the CA that signs now.
func (e *Engine) RevocationReason(ctx context.Context, cert certstore.Certificate) (string, error) {
	list, known := e.crls[cert.Issuer]
	if !known {
		list.reasons, list.err = e.readCRL(ctx, cert.Issuer)
		e.crls[cert.Issuer] = list
	}
	return list.reasons[cert.Serial], list.err
}

func (e *Engine) readCRL(ctx context.Context, issuer string) (map[string]string, error) {
	der, err := e.client.CA().CRL(ctx, issuer)
	if api.StatusOf(err) == http.StatusNotFound {
		return nil, nil // The mount was rebuilt without that CA, and knows of no revocation.
	}
	if err != nil {
		return nil, err
	}
	list, err := x509.ParseRevocationList(der)
	if err != nil {
		return nil, fmt.Errorf("what the engine sent is not a CRL: %w", err)
	}
	byCode := map[int]string{}
	for reason, code := range ReasonCodes {
		byCode[code] = reason
	}
	reasons := map[string]string{}
	for _, entry := range list.RevokedCertificateEntries {
		reasons[keypair.Serial(entry.SerialNumber)] = cmp.Or(byCode[entry.ReasonCode], Unspecified)
	}
	return reasons, nil
}
