package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
)

func TestARefusalThatPassesByItselfLetsADynDNSClientTryAgain(t *testing.T) {
	for _, rule := range []refusal.Rule{refusal.Rate, refusal.Busy, refusal.HeldBack, refusal.Store} {
		require.Equal(t, dynAnswer{"911", "why"}, dynRefusal(rule.Because("why")), rule.Name)
	}
}

func FuzzDynRequest(f *testing.F) {
	f.Add("system=dyndns&hostname=a.example,*.b.example.&myip=2001:db8::1,::ffff:192.0.2.1")
	f.Add("hostname=a%0d%0ab&myip=,&myipv6=")
	f.Add("hostname=a.example&myip=fe80::1%25%0a")
	f.Fuzz(func(t *testing.T, query string) {
		const printable = `^[ -~]+$`
		r := &http.Request{Method: http.MethodGet, URL: &url.URL{RawQuery: query}}
		request, wrong := parseDynRequest(r, netip.MustParseAddr("192.0.2.9"))
		if wrong != nil {
			require.Regexp(t, printable, wrong.reason)
			return
		}
		require.NotEmpty(t, request.hosts)
		require.LessOrEqual(t, len(request.hosts), maxDynHosts)
		require.Contains(t, []int{1, 2}, len(request.addresses))
		for _, host := range request.hosts {
			name, wrong := parseDynHost(host)
			if wrong != nil {
				require.Regexp(t, printable, wrong.reason)
			} else {
				require.True(t, name.Valid())
			}
		}
	})
}
