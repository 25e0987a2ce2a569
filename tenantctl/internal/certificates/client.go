package certificates

import (
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
)

const identityScheme = "spiffe://"

// checkUsage takes an empty usage, which is a server's.
func checkUsage(usage api.Usage) error {
	if !slices.Contains([]api.Usage{"", api.UsageServer, api.UsageClient}, usage) {
		return fault.Usage("--usage: %q is not known: use server or client", usage)
	}
	return nil
}

// IdentityPrefix is what the URI of each of a tenant's clients has before its label.
func IdentityPrefix(tenant api.Tenant) string {
	return identityScheme + strings.TrimPrefix(tenant.Zone, tenant.Name+".") + "/" + tenant.Name + "/"
}

// identityOf turns a label, its full name or its URI into the URI that a client's certificate holds.
func identityOf(tenant api.Tenant, text string) (string, error) {
	prefix := IdentityPrefix(tenant)
	text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), prefix)
	if strings.HasPrefix(text, identityScheme) {
		return "", fault.Usage("%.80q is not one of the tenant's clients, whose URIs start with %s", text, prefix)
	}
	name, err := fullNameOf(tenant, text)
	label, inOwnZone := strings.CutSuffix(name, "."+tenant.Zone)
	if err != nil || !inOwnZone || strings.ContainsAny(label, ".*") {
		return "", fault.Usage("%.80q cannot name a client: give one DNS label, such as worker", text)
	}
	return prefix + label, nil
}

// clientNames is splitNames for a client, whose only name is its URI.
func clientNames(tenant api.Tenant, words []string) ([]string, error) {
	if len(words) != 1 {
		return nil, fault.Usage("a client's certificate has one label, and no further name or address: request one for each client")
	}
	identity, err := identityOf(tenant, words[0])
	return []string{identity}, err
}

// namesOf returns what one of the engine's certificates has in the place of a record's names.
func namesOf(c api.Certificate) []string { return append(append([]string{}, c.Names...), c.URISANs...) }

// otherUsage returns the usage of the certificate that the directory has, if that is not the ordered one.
func (p *plan) otherUsage() (usage api.Usage, differs bool) {
	switch {
	case len(p.old.Request.Names) > 0:
		usage = p.old.Request.Usage()
	case p.contents.Pair != nil:
		usage = p.contents.Pair.Usage()
	default:
		return "", false
	}
	return usage, usage != p.want.Request.Usage()
}

// checkUsageStays keeps a request with a forgotten flag, or a mistyped directory, from replacing a certificate that is in use.
func (p *plan) checkUsageStays() error {
	usage, differs := p.otherUsage()
	if !differs || p.old.Retired {
		return nil
	}
	return fault.Usage("%s has a %s's certificate, and this request is for a %s's: choose another directory, or give --usage %[2]s",
		p.want.Directory, usage, p.want.Request.Usage())
}

// checkClientCA refuses a CA that would not give a client the tenant's identity.
func checkClientCA(spec Spec) error {
	if spec.Usage == api.UsageClient && (certstore.Authority{Kind: spec.CA.Kind}).Outside() {
		return fault.Usage("--usage client is only for the tenant's engine: leave out --ca %s", spec.CA.Kind)
	}
	return nil
}
