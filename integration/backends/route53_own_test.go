package backends_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
	"github.com/tenantzone/tenantzone/integration/internal/moto"
)

// newRoute53World is for what only Route 53 has.
func newRoute53World(t *testing.T) (*world, *route53) {
	t.Parallel()
	w := newWorld(t, route53Harness)
	return w, w.backEnd.(*route53)
}

// values returns a set's values as the service has them.
func (r *route53) values(t *testing.T, label, recordType string) []string {
	var values []string
	for _, set := range r.sets(t, route53Zone) {
		if set.Name == label+"."+route53Zone && set.Type == recordType {
			for _, value := range set.Values {
				values = append(values, value.Value)
			}
		}
	}
	return values
}

func TestRoute53WorksWithMotoAlone(t *testing.T) {
	w, r := newRoute53World(t)
	r.serve(t, r.account.Bare)
	w.must("dns", "add", "www", "192.0.2.1")
	w.must("dns", "add", "www", "192.0.2.2")
	w.must("dns", "remove", "www", "A", "192.0.2.1")
	require.Contains(t, w.must("dns", "list"), "192.0.2.2")
	require.Equal(t, []string{"192.0.2.2"}, r.values(t, "www", "A"))
}

func TestRoute53EscapesAreOctal(t *testing.T) {
	w, r := newRoute53World(t)
	file := w.file("zone", `*.apps 300 TXT "caf\195\169 \"<&>\" \\065"`+"\n")
	w.must("dns", "import", file)
	require.Equal(t, []string{`"caf\303\251 \"<&>\" \\065"`}, r.values(t, `\052.apps`, "TXT"))

	w.proxy.Set(faultproxy.Plan{})
	w.must("dns", "import", file)
	require.Zero(t, w.proxy.Count(faultproxy.Write))
	w.must("dns", "remove", "*.apps", "TXT")
	require.Empty(t, w.contents())
}

func TestRoute53ChangesSetsInOtherPeoplesSpelling(t *testing.T) {
	w, r := newRoute53World(t)
	r.account.Upsert(t, r.ids[route53Zone],
		moto.Plain("v6."+route53Zone, "AAAA", 300, "2001:0DB8:0:0:0:0:0:1"),
		moto.Plain("www."+route53Zone, "CNAME", 300, "Web.Example.ORG"))
	w.must("dns", "add", "v6", "2001:db8::2")
	w.must("dns", "remove", "www", "CNAME", "web.example.org.")
	require.ElementsMatch(t, []string{"2001:0DB8:0:0:0:0:0:1", "2001:db8::2"}, r.values(t, "v6", "AAAA"))
	require.Empty(t, r.values(t, "www", "CNAME"))
}

func TestRoute53KeepsARecordThatWasAddedAfterTheListing(t *testing.T) {
	for _, before := range [][]string{nil, {"192.0.2.9"}} {
		t.Run(fmt.Sprint(before), func(t *testing.T) {
			w, r := newRoute53World(t)
			put := func(values []string) {
				r.account.Upsert(t, r.ids[route53Zone], moto.Plain("www."+route53Zone, "A", 300, values...))
			}
			if before != nil {
				put(before)
			}
			race := sync.OnceFunc(func() { put(append(before, "192.0.2.1")) })
			r.serve(t, http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
				if request.Method == http.MethodPost {
					race()
				}
				r.account.ServeHTTP(reply, request)
			}))
			w.must("dns", "add", "www", "192.0.2.2")
			require.ElementsMatch(t, append(before, "192.0.2.1", "192.0.2.2"), r.values(t, "www", "A"))
		})
	}
}

func TestRoute53PagesThroughZonesAndRoutingPolicies(t *testing.T) {
	w, r := newRoute53World(t)
	r.account.CreateZone(t, "other.example.net.", false)
	last := r.account.CreateZone(t, "last.example.net.", false)
	sets := []moto.Set{moto.Plain("z.last.example.net.", "A", 300, "192.0.2.200")}
	for i := range 5 {
		set := moto.Plain("weighted.last.example.net.", "A", 300, fmt.Sprint("198.51.100.", i))
		set.SetIdentifier, set.Weight = fmt.Sprint("site ", i), 1
		sets = append(sets, set)
	}
	r.account.Upsert(t, last, sets...)
	r.account.SetPageSize(3)

	out := w.must("dns", "list", "--zone", "last.example.net")
	require.Contains(t, out, "192.0.2.200")
	require.NotContains(t, out, "198.51.100.")
	out, code := w.run("dns", "add", "weighted", "192.0.2.1", "--zone", "last.example.net")
	require.NotZero(t, code)
	require.Contains(t, out, "routing policy")
}

func TestRoute53SplitsAnImportByItsCharacters(t *testing.T) {
	w, _ := newRoute53World(t)
	var lines []string
	for i := range 150 {
		lines = append(lines, fmt.Sprintf("t%d 300 TXT %s", i, strings.Repeat("x", 250)))
	}
	w.must("dns", "import", w.file("zone", strings.Join(lines, "\n")+"\n"))
	require.Equal(t, w.lines(w.parse(lines...)), w.contents())
	require.Equal(t, 2, w.proxy.Count(faultproxy.Write))
}
