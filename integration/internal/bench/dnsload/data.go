// Package dnsload is the benchmark's zones, and the queries and updates that every server gets alike.
package dnsload

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

const (
	// TTL is that of every record.
	TTL = 300
	// SOA is the data of each zone's SOA, for a server that does not make its own.
	SOA = stack.NameServer + ". hostmaster." + stack.Domain + ". 1 3600 600 1209600 10"
	// MissOneIn is how many questions there are for each that asks for a name that does not exist. It comes last.
	MissOneIn = 10
)

// Tenant has one zone, and one hmac-sha256 key.
type Tenant struct {
	Name string
	// Secret is in base64.
	Secret string
	// Records is the number of its hosts, each with one A record.
	Records int
}

// NewTenants makes n tenants with random secrets.
func NewTenants(n, records int) []Tenant {
	tenants := make([]Tenant, n)
	for i := range tenants {
		secret := make([]byte, 32)
		rand.Read(secret)
		tenants[i] = Tenant{Name: fmt.Sprintf("t%05d", i), Secret: base64.StdEncoding.EncodeToString(secret), Records: records}
	}
	return tenants
}

// Zone ends in a dot.
func (t Tenant) Zone() string { return t.Name + "." + stack.Domain + "." }

// KeyName ends in a dot.
func (t Tenant) KeyName() string { return t.Name + "." }

// Host is the full name of host i.
func (t Tenant) Host(i int) string { return fmt.Sprintf("host-%04d.%s", i, t.Zone()) }

// Record is what host i has before any update.
func (t Tenant) Record(i int) *dns.A {
	return address(t.Host(i), net.IPv4(172, 16, byte(i>>8), byte(i)))
}

func address(name string, ip net.IP) *dns.A {
	return &dns.A{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: TTL}, A: ip}
}

// ZoneFile is the whole zone.
func (t Tenant) ZoneFile() string {
	var text strings.Builder
	fmt.Fprintf(&text, "$TTL %d\n@ SOA %s\n@ NS %s.\n", TTL, SOA, stack.NameServer)
	for i := range t.Records {
		record := t.Record(i)
		fmt.Fprintf(&text, "%s A %s\n", record.Hdr.Name, record.A)
	}
	return text.String()
}

// Questions is n names to ask for the address of, drawn evenly from all zones, and the same every time.
func Questions(tenants []Tenant, n int) []string { return QuestionsMissing(tenants, n, MissOneIn) }

// QuestionsMissing is Questions with another share of names that do not exist.
func QuestionsMissing(tenants []Tenant, n, missOneIn int) []string {
	random := mathrand.New(mathrand.NewPCG(1, 1))
	names := make([]string, n)
	for i := range names {
		t := tenants[random.IntN(len(tenants))]
		host := random.IntN(t.Records)
		if misses(i, missOneIn) {
			host += t.Records
		}
		names[i] = t.Host(host)
	}
	return names
}

func misses(question, oneIn int) bool { return question%oneIn == oneIn-1 }
