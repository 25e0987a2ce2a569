package clients_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// externalDNS replays the requests of external-dns's pdns provider.
type externalDNS struct{ powerDNSClient }

// listedZone has the types of the provider's client library, which fails on a value that does not fit.
type listedZone struct {
	ID, Name, URL, Kind string
	Serial              int32
	NotifiedSerial      int32 `json:"notified_serial"`
	Masters             []string
	DNSSEC              bool
	RRSets              []struct {
		Name, Type string
		TTL        int32
		Records    []struct {
			Content  string
			Disabled bool
		}
	}
}

// zone lists the zones, as the provider does before each read and each write, and applies the domain filter.
func (e externalDNS) zone() listedZone {
	var zones []listedZone
	e.get("/zones", &zones)
	zones = slices.DeleteFunc(zones, func(z listedZone) bool { return !dns.IsSubDomain(zone, z.Name) })
	require.Len(e.w.t, zones, 1)
	return zones[0]
}

func (e externalDNS) records() (records []dns.RR) {
	var z listedZone
	e.get("/zones/"+e.zone().ID, &z)
	for _, set := range z.RRSets {
		for _, listed := range set.Records {
			require.False(e.w.t, listed.Disabled)
			record := e.w.parse(set.Name + " 0 " + set.Type + " " + listed.Content)[0]
			record.Header().Ttl = uint32(set.TTL)
			records = append(records, record)
		}
	}
	return slices.DeleteFunc(records, isOperators)
}

// write sends the listed zone back with the sets in it. A deletion has its records too, but no TTL.
func (e externalDNS) write(changeType string, changes []change) {
	if len(changes) == 0 {
		return
	}
	var sets []object
	for _, c := range changes {
		record := slices.Concat(c.new, c.old)[0]
		h := record.Header()
		records := []object{{"content": strings.TrimPrefix(record.String(), h.String())}}
		set := object{"name": h.Name, "type": dns.TypeToString[h.Rrtype], "changetype": changeType, "records": records}
		if changeType == "REPLACE" {
			set["ttl"] = h.Ttl
		}
		sets = append(sets, set)
	}
	z := e.zone()
	e.patch("/zones/"+z.ID, object{"id": z.ID, "name": z.Name, "url": z.URL, "kind": z.Kind, "serial": z.Serial, "rrsets": sets})
}

func (e externalDNS) sync(want []string) {
	creates, updates, deletes := plan(e.records(), e.w.parse(want...))
	e.write("REPLACE", creates)
	e.write("REPLACE", updates)
	e.write("DELETE", deletes)
}

func TestExternalDNSOverHTTPReadsBackWhatItWrote(t *testing.T) {
	t.Parallel()
	w := newHTTPWorld(t, stack.Fields{"index": 1})
	key, err := w.tenant.Write(t.Context(), "self/keys/cluster", stack.Fields{"types": "A,AAAA,CNAME,TXT"})
	require.NoError(t, err)
	w.awaitFeed()
	args := edit(t, w.recipes("external-dns over HTTP")[0], "API_KEY", key.Text("api_key"))
	flags := regexp.MustCompile(`--pdns-server=(\S+)\n--pdns-api-key=(\S+)\n`).FindStringSubmatch(args)
	require.NotNil(t, flags)
	e := externalDNS{powerDNSClient{w, flags[1] + "/api/v1/servers/localhost", flags[2], "application/json"}}

	const owner = ` 300 TXT "heritage=external-dns,external-dns/owner=cluster1,external-dns/resource=service/default/web"`
	first := []string{"web 300 A 10.20.129.10", "a-web" + owner, "*.apps 60 CNAME web", "cname-*.apps" + owner}
	second := []string{"web 300 A 10.20.129.20", "a-web" + owner, "web 300 AAAA fd00::20", "aaaa-web" + owner}
	for _, want := range [][]string{first, second, nil} {
		e.sync(want)
		w.holds(want...)
		require.Equal(t, texts(w.parse(want...)), texts(e.records()), "it would write again in each round")
	}
}
