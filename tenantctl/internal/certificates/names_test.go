package certificates

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
)

var tdemo = api.Tenant{Zone: "tdemo.site.net", FurtherZones: []string{"eu.shop.org", "shop.org", "k8s.tdemo.site.net"}}

func TestWordsBecomeFullNamesInTheOneZoneThatHoldsThemAll(t *testing.T) {
	resolve := func(words []string) (zone string, names []string, err error) {
		names, _, err = splitNames(words, func(word string) (string, error) { return fullNameOf(tdemo, word) })
		if err == nil {
			zone, err = zoneOf(tdemo, names)
		}
		return zone, names, err
	}
	const own = "tdemo.site.net"
	for _, c := range []struct {
		words, names []string
		zone         string
	}{
		{[]string{"www", "API", "api.tdemo.site.net.", "@"}, []string{"www." + own, "api." + own, own}, own},
		{[]string{"*.apps", "a.k8s.tdemo.site.net"}, []string{"*.apps." + own, "a.k8s." + own}, own},
		{[]string{"www.eu.shop.org", "shop.org", "::1"}, []string{"www.eu.shop.org", "shop.org"}, "shop.org"},
	} {
		zone, names, err := resolve(c.words)
		require.NoError(t, err)
		require.Equal(t, c.zone, zone)
		require.Equal(t, c.names, names)
	}
	for cause, words := range map[string][]string{
		"no one zone":     {"www", "www.shop.org"},
		"outside":         {"www.xtdemo.site.net"},
		"not a host name": {"\u212a8s"},
		"1 to 100":        make([]string, 101),
	} {
		_, _, err := resolve(words)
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
