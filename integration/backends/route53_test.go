package backends_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
	"github.com/tenantzone/tenantzone/integration/internal/moto"
)

var route53Harness = harness{provider: "route53", start: startRoute53, manyHosts: 510}

func init() { harnesses = append(harnesses, route53Harness) }

const route53Zone = "aws.example.net."

// route53 is an account at moto.
type route53 struct {
	account *moto.Account
	// ids has the hosted zones by name.
	ids map[string]string
	url string
}

func startRoute53(t *testing.T, proxy *faultproxy.Proxy) backEnd {
	r := &route53{account: moto.NewAccount(t), ids: map[string]string{}}
	for _, zone := range []string{route53Zone, reverseZone} {
		r.ids[zone] = r.account.CreateZone(t, zone, false)
	}
	r.serve(t, proxy.Handler(r.account, faultproxy.API{Classify: classifyRoute53, Throttle: moto.Throttle}))
	return r
}

// serve makes handler the endpoint of the commands that follow.
func (r *route53) serve(t *testing.T, handler http.Handler) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	r.url = server.URL
}

func classifyRoute53(r *http.Request, _ []byte) faultproxy.Kind {
	switch {
	case !moto.IsAboutSets(r):
		return faultproxy.Other
	case r.Method == http.MethodGet:
		return faultproxy.Page
	}
	return faultproxy.Write
}

func (r *route53) Zone() string { return route53Zone }

// Env has no region, since none is needed.
func (r *route53) Env() []string {
	return []string{"AWS_ENDPOINT_URL=" + r.url, "AWS_ACCESS_KEY_ID=test-key-id", "AWS_SECRET_ACCESS_KEY=test-secret-access-key"}
}

func (r *route53) sets(t *testing.T, zone string) []moto.Set {
	t.Helper()
	sets, err := r.account.Sets(r.ids[zone])
	require.NoError(t, err)
	return sets
}

func (r *route53) Records(t *testing.T, zone string) []dns.RR {
	t.Helper()
	var rrs []dns.RR
	for _, set := range r.sets(t, zone) {
		if set.AliasTarget != nil || set.SetIdentifier != "" || set.HealthCheckID != "" {
			continue
		}
		name := rebase(strings.Replace(set.Name, `\052`, "*", 1), 8, `\%03d`)
		for _, value := range set.Values {
			rr, err := dns.NewRR(fmt.Sprintf("%s %d %s %s", name, *set.TTL, set.Type, rebase(value.Value, 8, `\%03d`)))
			require.NoError(t, err)
			rrs = append(rrs, rr)
		}
	}
	return rrs
}

func (r *route53) Put(t *testing.T, zone string, rrs ...dns.RR) {
	t.Helper()
	type key struct {
		name       string
		recordType uint16
	}
	changed := map[key][]dns.RR{}
	for _, rr := range rrs {
		k := key{rr.Header().Name, rr.Header().Rrtype}
		changed[k] = append(changed[k], rr)
	}
	for _, rr := range r.Records(t, zone) {
		if k := (key{rr.Header().Name, rr.Header().Rrtype}); changed[k] != nil {
			changed[k] = append(changed[k], rr)
		}
	}
	var sets []moto.Set
	for k, records := range changed {
		var values []string
		for _, rr := range dns.Dedup(records, nil) {
			values = append(values, rebase(strings.TrimPrefix(rr.String(), rr.Header().String()), 10, `\%03o`))
		}
		sets = append(sets, moto.Plain(rebase(k.name, 10, `\%03o`), dns.TypeToString[k.recordType], records[0].Header().Ttl, values...))
	}
	r.account.Upsert(t, r.ids[zone], sets...)
}

var escape = regexp.MustCompile(`\\(\d{3}|.)`)

// rebase rewrites the numeric escapes of a text, which are in the given base.
func rebase(text string, base int, format string) string {
	return escape.ReplaceAllStringFunc(text, func(found string) string {
		number, err := strconv.ParseUint(found[1:], base, 8)
		if err != nil {
			return found
		}
		return fmt.Sprintf(format, number)
	})
}

var loadBalancer = moto.Alias{HostedZoneID: "Z35SXDOTRQ7X7K", DNSName: "balancer.example.org."}

func (r *route53) MakeForeign(t *testing.T, name string) string {
	r.account.Upsert(t, r.ids[route53Zone], moto.Set{Name: name, Type: "A", AliasTarget: &loadBalancer})
	return "alias"
}

func (r *route53) IsForeign(t *testing.T, name string) bool {
	return slices.ContainsFunc(r.sets(t, route53Zone), func(set moto.Set) bool {
		return set.Name == name && set.AliasTarget != nil && *set.AliasTarget == loadBalancer
	})
}

func (r *route53) AddTwin(t *testing.T) (firstID, twinID string) {
	return r.ids[route53Zone], r.account.CreateZone(t, route53Zone, true)
}
