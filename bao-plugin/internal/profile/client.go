package profile

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// chooseClient finds the identity that the input asks for.
func (r *Request) chooseClient(in Input) error {
	switch {
	case in.CommonName != "" || len(in.AltNames) > 0:
		return refusal.Invalid("a client certificate has no DNS name: leave out common_name and alt_names, and send labels=worker")
	case len(in.IPSANs) > 0:
		return refusal.Invalid("ip_sans: a client certificate has no address: leave this out")
	case !in.Zone.IsZero():
		return refusal.Invalid("zone: a client's identity is in the tenant, and in none of its zones: leave this out")
	case len(in.Labels) != 1:
		return refusal.Invalid("labels: a client certificate has one identity, and %d were asked for: "+
			"send one label, such as labels=worker", len(in.Labels))
	}
	id, err := r.clientFromLabel(in.Labels[0])
	if err != nil {
		return fmt.Errorf("labels: %w", err)
	}
	r.client = &id
	return nil
}

func (r *Request) clientFromLabel(label string) (site.ClientID, error) {
	const mend = "send one plain label, such as worker"
	switch {
	case label == apexLabel:
		return site.ClientID{}, refusal.Invalid("a client cannot be @, the tenant as a whole: %s", mend)
	case strings.Contains(label, "*"):
		return site.ClientID{}, refusal.Invalid("%s is a wildcard, which a client cannot be: %s", refusal.Quote(label), mend)
	case strings.ContainsAny(label, "./"):
		return site.ClientID{}, refusal.Invalid("%s has several parts, and the engine adds the domain and the tenant itself: %s",
			refusal.Quote(label), mend)
	}
	id, err := site.NewClientID(r.config.Domain, r.tenant.Name, label)
	if err != nil {
		return id, err
	}
	if err := r.checkRestriction(id, scope.OfHost(id.Host().String())); err != nil {
		return id, err
	}
	if by := r.issuer.ForbidsURIHost(r.config.Domain); by != nil { // The CA was accepted for an earlier domain.
		return id, ruledOut(id, by)
	}
	// OpenSSL applies constraints on DNS names to the CN of a certificate that has no such name.
	return id, ruledOut(id.Host(), r.constrainedBy(id.Host()))
}

func (r *Request) lastCheckClient(leaf *x509.Certificate) error {
	if len(leaf.URIs) != 1 || len(leaf.DNSNames)+len(leaf.IPAddresses)+len(leaf.EmailAddresses) > 0 {
		return errors.New("its names are not one URI alone")
	}
	uri := leaf.URIs[0].String()
	label := uri[strings.LastIndex(uri, "/")+1:]
	id, err := site.NewClientID(r.config.Domain, r.tenant.Name, label)
	switch {
	case err != nil || id.String() != uri:
		return fmt.Errorf("%q is not one of the tenant's identities", uri)
	case !r.tenant.AllowClientCerts:
		return fmt.Errorf("%s needs allow_client_certs", id)
	case !slices.Equal(leaf.Subject.OrganizationalUnit, []string{r.tenant.Name}):
		return errors.New("its OU is not the tenant alone")
	case leaf.Subject.CommonName != "" && leaf.Subject.CommonName != id.Host().String():
		return errors.New("its CN is not that of its URI")
	case r.issuer.ForbidsURIHost(r.config.Domain) != nil || r.constrainedBy(id.Host()) != nil:
		return fmt.Errorf("%s is outside the chain's name constraints", id)
	}
	return nil
}
