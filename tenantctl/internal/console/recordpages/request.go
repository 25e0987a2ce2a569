package recordpages

import (
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

// request is a visitor's request, with the means to read and change the tenant's zones as that visitor.
type request struct {
	*web.Request
	publisher *records.Publisher
	key       *api.Key
	// scope lets a form refuse early what the DNS server would refuse.
	scope scope.Scope
}

func withZones(handle func(request) error) web.Handler {
	return func(r *web.Request) error {
		access, err := r.Session.Access(r.Context())
		if err != nil {
			return err
		}
		allowed, err := access.Scope()
		if err != nil {
			return err
		}
		if err := r.Session.AwaitLeasedKey(r.Context(), access); err != nil {
			return err
		}
		publisher := r.Session.PublisherFor(access)
		publisher.NoTransfer = !access.Issued.Transfer
		return handle(request{r, publisher, access.Issued, allowed})
	}
}

// readingOnly is withZones for a handler that only asks for single names. A workload then takes no lease for each keystroke.
func readingOnly(handle func(request) error) web.Handler {
	return func(r *web.Request) error {
		r.Session.DryRun = true
		return withZones(handle)(r)
	}
}

// zone returns the tenant's zone that a field or a parameter names, or its own if that is empty.
func (r request) zone(text string) (string, error) {
	if text == "" {
		return r.publisher.Zones[0], nil
	}
	zone := strings.ToLower(strings.TrimSuffix(text, ".")) + "."
	if !slices.Contains(r.publisher.Zones, zone) {
		return "", web.NotFound("%s is not a zone of this tenant.", text)
	}
	return zone, nil
}

func (r request) zoneOptions() []web.Option {
	options := make([]web.Option, len(r.publisher.Zones))
	for i, zone := range r.publisher.Zones {
		options[i] = web.Option{Value: zone, Label: withoutDot(zone)}
	}
	return options
}

// share says in words which records the visitor may change. It is empty if that is all of them.
func (r request) share() string {
	var limits []string
	if len(r.key.Names) > 0 {
		limits = append(limits, "the names "+strings.Join(r.key.Names, ", "))
	}
	if len(r.key.Types) > 0 {
		limits = append(limits, "the types "+strings.Join(r.key.Types, ", "))
	}
	switch {
	case len(limits) == 0:
		return ""
	case r.Visitor.Workload:
		return "Your role covers " + strings.Join(limits, " and ") + "."
	}
	return "The console uses the key default, which covers " + strings.Join(limits, " and ") + "."
}

// checkShare refuses a set that the visitor may not change.
func (r request) checkShare(name string, rrtype uint16) error {
	parsed, err := dnsname.Parse(name)
	if err != nil {
		return fault.Usage("%q is not a DNS name", name)
	}
	if r.scope.Denies(parsed, rrtype) != "" {
		return fault.Refused("%s is not yours to change. %s", setTitle(name, rrtype), r.share())
	}
	return nil
}

func withoutDot(name string) string { return strings.TrimSuffix(name, ".") }
