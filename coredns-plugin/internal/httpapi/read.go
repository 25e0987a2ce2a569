package httpapi

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

const (
	// A request that reads or sends more than largeBytes counts as one of its tenant's transfers, which bounds the memory
	// that a tenant can hold. Smaller ones never wait for those.
	largeBytes = 64 << 10
	paceBytes  = 16 << 10
)

// zoneJSON is a zone without its records. Clients expect the fields that are always empty here, too.
type zoneJSON struct {
	ID             string   `json:"id"`
	Name           string   `json:"name"`
	URL            string   `json:"url"`
	Kind           string   `json:"kind"`
	Serial         uint32   `json:"serial"`
	EditedSerial   uint32   `json:"edited_serial"`
	NotifiedSerial uint32   `json:"notified_serial"`
	DNSSEC         bool     `json:"dnssec"`
	Masters        []string `json:"masters"`
	Account        string   `json:"account"`
	LastCheck      int      `json:"last_check"`
}

type rrsetJSON struct {
	Name     string       `json:"name"`
	Type     string       `json:"type"`
	TTL      uint32       `json:"ttl"`
	Records  []recordJSON `json:"records"`
	Comments [0]struct{}  `json:"comments"`
}

type recordJSON struct {
	Content  string `json:"content"`
	Disabled bool   `json:"disabled"`
}

// describe gives a stand-in the sum of its zones' serials, which moves whenever one of them does.
func (t target) describe() zoneJSON {
	id := zoneID(t.name)
	described := zoneJSON{ID: id, Name: t.name.String(), URL: zonesPath + "/" + id, Kind: "Master", Masters: []string{}}
	for _, z := range t.zones {
		records := z.Records()
		described.Serial += records.Head().Serial()
		described.DNSSEC = records.Signed()
	}
	described.EditedSerial, described.NotifiedSerial = described.Serial, described.Serial
	return described
}

func listZones(c *caller, w http.ResponseWriter, r *http.Request) *apiError {
	listed := []zoneJSON{}
	if wanted := r.URL.Query().Get("zone"); wanted != "" {
		name, err := dnsname.Parse(wanted)
		if err != nil {
			return unprocessable("Unable to parse DNS Name: %v", err)
		}
		c.core.AwaitZone(c.key, c.source, func() bool {
			z, refused := c.key.Zone(name)
			if refused == nil {
				listed = []zoneJSON{targetOf(z).describe()}
			}
			return refused == nil
		})
	} else {
		for _, z := range c.key.Zones() {
			listed = append(listed, targetOf(z).describe())
		}
	}
	sendJSON(w, http.StatusOK, listed)
	return nil
}

func targetOf(z *zoneset.Zone) target { return target{name: z.Name, zones: []*zoneset.Zone{z}} }

func readZone(c *caller, w http.ResponseWriter, r *http.Request) *apiError {
	t, fault := c.target(r)
	if fault != nil {
		return fault
	}
	// The serial is taken before the records, so a client that watches it misses no change.
	described, query := t.describe(), r.URL.Query()
	if query.Get("rrsets") == "false" {
		sendJSON(w, http.StatusOK, described)
		return nil
	}
	if query.Has("rrset_name") {
		sets, fault := c.setsAt(t, query.Get("rrset_name"), query.Get("rrset_type"))
		if fault == nil {
			sendZone(w, described, slices.Values(sets))
		}
		return fault
	}
	return c.withSets(t, func(sets iter.Seq[rrsetJSON]) { sendZone(w, described, sets) })
}

// sendZone encodes one set at a time, since a zone's JSON can be many times the size of its records.
func sendZone(w http.ResponseWriter, described zoneJSON, sets iter.Seq[rrsetJSON]) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `%s,"rrsets":[`, strings.TrimSuffix(encode(described), "}"))
	separator := ""
	for set := range sets {
		if _, err := io.WriteString(w, separator+encode(set)); err != nil {
			return
		}
		separator = ","
	}
	fmt.Fprintln(w, "]}")
}

func encode[T zoneJSON | rrsetJSON | string](value T) string {
	encoded, _ := json.Marshal(value) // These types always can be.
	return string(encoded)
}

// exportZone sends a zone file. Like PowerDNS, it wraps that in JSON for a client that asks for JSON.
func exportZone(c *caller, w http.ResponseWriter, r *http.Request) *apiError {
	t, fault := c.target(r)
	if fault != nil {
		return fault
	}
	contentType, start, end := "text/plain; charset=us-ascii", "", ""
	escape := func(line string) string { return line }
	if strings.Contains(r.Header.Get("Accept"), "application/json") {
		contentType, start, end = "application/json", `{"zone":"`, "\"}\n"
		escape = func(line string) string {
			quoted := encode(line)
			return quoted[1 : len(quoted)-1]
		}
	}
	if !c.key.MayTransfer() {
		start += escape("; This is only what the key's scope covers. A key with transfer=true gets the whole zone.\n")
	}
	return c.withSets(t, func(sets iter.Seq[rrsetJSON]) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, start)
		for set := range sets {
			for _, record := range set.Records {
				line := fmt.Sprintf("%s\t%d\tIN\t%s\t%s\n", zonefile.EscapeOwner(set.Name), set.TTL, set.Type, record.Content)
				if _, err := io.WriteString(w, escape(line)); err != nil {
					return
				}
			}
		}
		fmt.Fprint(w, end)
	})
}

// withSets gives send all the sets of a target that the key may see, from one version of each zone.
func (c *caller) withSets(t target, send func(iter.Seq[rrsetJSON])) *apiError {
	var versions []*zone.Zone
	size := 0
	for _, z := range t.zones {
		records := z.Records()
		versions = append(versions, records)
		size += records.Usage().Bytes
	}
	usage := &c.key.Account().Usage
	if size > largeBytes {
		release, refused := c.core.Reads.Begin(usage, c.key.OfPool())
		if refused != nil {
			return errorFor(refused)
		}
		defer release()
	}

	send(func(yield func(rrsetJSON) bool) {
		unpaced := 0
		for _, records := range versions {
			for name, node := range t.nodes(records) {
				for _, set := range c.visibleSets(t, name, node) {
					if !yield(set) {
						return
					}
				}
				unpaced += len(name) + len(node)
				if unpaced >= paceBytes && !c.key.OfPool() {
					c.core.Reads.Pace(usage, unpaced)
					unpaced = 0
				}
			}
		}
	})
	return nil
}

// nodes yields what a target has of one zone. A stand-in has no SOA and no NS set of its own.
func (t target) nodes(records *zone.Zone) iter.Seq2[dnsname.Name, zone.Node] {
	return func(yield func(dnsname.Name, zone.Node) bool) {
		if !t.isStandIn() && !yield(records.Apex(), headOf(records)) {
			return
		}
		for name, node := range records.Nodes() {
			if t.covers(name) && !yield(name, node) {
				return
			}
		}
	}
}

// headOf puts the SOA first, as a zone file has it.
func headOf(records *zone.Zone) zone.Node {
	apex := records.Apex()
	return zone.Node("").WithSet(records.Set(apex, dns.TypeSOA)).WithSet(records.Set(apex, dns.TypeNS))
}

// setsAt returns the sets of one name that the key may see. An empty type stands for all.
func (c *caller) setsAt(t target, nameText, typeText string) ([]rrsetJSON, *apiError) {
	name, err := dnsname.Parse(nameText)
	if err != nil {
		return nil, unprocessable("Unable to parse DNS Name: %v", err)
	}
	wanted, known := rrtype.Parse(typeText)
	if typeText != "" && !known {
		return nil, unprocessable("rrset_type %.20q: unknown type given", typeText)
	}
	z, stored := t.place(name)
	if z == nil {
		return nil, nil
	}
	records := z.Records()
	node := records.Node(stored)
	if stored == t.name && !t.isStandIn() {
		node = headOf(records) + node
	}
	sets := c.visibleSets(t, stored, node)
	return slices.DeleteFunc(sets, func(set rrsetJSON) bool { return known && set.Type != wanted.String() }), nil
}

// visibleSets leaves out the records of signing, as PowerDNS does.
func (c *caller) visibleSets(t target, name dnsname.Name, node zone.Node) (sets []rrsetJSON) {
	for set := range node.Sets() {
		if !set.Exists() || zonefile.Signing(set.Type) || !c.mayRead(name, set.Type) {
			continue
		}
		shown := rrsetJSON{Name: t.shown(name).String(), Type: rrtype.Type(set.Type).String(), TTL: set.TTL}
		for record := range set.Records() {
			text, exact := zonefile.ExactText(set.Type, record.Data)
			if !exact {
				text = zonefile.GenericText(record.Data)
			}
			shown.Records = append(shown.Records, recordJSON{Content: text})
		}
		sets = append(sets, shown)
	}
	return sets
}
