package certificates

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
)

var tdemo = engine.Tenant{Zone: "tdemo.site.net", FurtherZones: []string{"eu.shop.org", "shop.org", "k8s.tdemo.site.net"}}

func TestNamesBecomeLabelsInTheOneZoneThatHoldsThemAll(t *testing.T) {
	for _, c := range []struct {
		words, labels []string
		zone          string
	}{
		{[]string{"www", "API", "api.tdemo.site.net.", "@"}, []string{"www", "api", "@"}, "tdemo.site.net"},
		{[]string{"*.apps", "a.k8s.tdemo.site.net"}, []string{"*.apps", "a.k8s"}, "tdemo.site.net"},
		{[]string{"www.eu.shop.org", "shop.org", "::1"}, []string{"www.eu", "@"}, "shop.org"},
	} {
		zone, names, _, err := splitNames(tdemo, c.words)
		require.NoError(t, err)
		require.Equal(t, c.zone, zone)
		require.Equal(t, c.labels, certissuer.Labels(names, zone))
	}
	for cause, words := range map[string][]string{
		"no one zone":     {"www", "www.shop.org"},
		"outside":         {"www.xtdemo.site.net"},
		"not a host name": {"\u212a8s"},
		"1 to 100":        make([]string, 101),
	} {
		_, _, _, err := splitNames(tdemo, words)
		require.ErrorContains(t, err, cause)
	}
}

func FuzzWhatIsReadAsANameOrSerialReadsTheSameAgain(f *testing.F) {
	f.Add("Api.tdemo.site.net.")
	f.Add("serial=0123456789ABCDEF0123456789ABCDEF01234567")
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := fullNameOf(tdemo, text); err == nil && len(name) < 254 {
			again, err := fullNameOf(tdemo, name)
			require.NoError(t, err)
			require.Equal(t, name, again)
		}
		if serial, ok := parseSerial(text); ok && len(serial) > 44 {
			again, _ := parseSerial(serial)
			require.Equal(t, serial, again)
		}
	})
}
