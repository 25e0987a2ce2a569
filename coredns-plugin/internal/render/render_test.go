package render_test

import (
	"fmt"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/render"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestTheLibraryPacksAMessageToTheWritersBytes(t *testing.T) {
	z := dnstest.Zone(t, "www A 192.0.2.1", "www MX 1 WWW", "www SRV 1 2 3 www", `www TXT "a\"b"`, "www HTTPS 1 www",
		"alias CNAME www", "moved DNAME @", "child NS ns.child", "ns.child A 192.0.2.2")
	var w render.Writer
	for _, label := range []string{"wWw", "alias", "www.moved", "a.child", "missing"} {
		for _, qtype := range []uint16{dns.TypeA, dns.TypeMX, dns.TypeSRV, dns.TypeTXT, dns.TypeHTTPS, dns.TypeCAA} {
			query := new(dns.Msg).SetQuestion(label+"."+dnstest.Origin, qtype)
			head := dnstest.Pack(t, query)
			question := render.Question{Head: head, Name: dnstest.Name(label), Spelled: string(head[wire.HeaderLen : len(head)-4])}
			answer := z.Lookup(zone.Question{Name: question.Name, Type: qtype})

			packed, fullSize, fits := w.Reply(nil, &question, &answer, new(dnsname.Scratch), dns.MinMsgSize)
			require.True(t, fits)
			m, err := render.Message(query, &answer)
			require.NoError(t, err)
			assert.Len(t, dnstest.Pack(t, m), fullSize)
			m.Compress = true
			assert.Equal(t, dnstest.Pack(t, m), packed, m)

			_, _, fits = w.Reply(nil, &question, &answer, new(dnsname.Scratch), len(packed)-1)
			assert.False(t, fits)
		}
	}
}

func TestAMessageHasTypedRecordsAndNoSizeLimit(t *testing.T) {
	var lines []string
	for i := range 1000 {
		lines = append(lines, fmt.Sprintf("many MX %d host%[1]d", i))
	}
	answer := dnstest.Zone(t, lines...).Lookup(zone.Question{Name: dnstest.Name("many"), Type: dns.TypeMX})
	query := new(dns.Msg).SetQuestion("MANY."+dnstest.Origin, dns.TypeMX)
	m, err := render.Message(query, &answer)
	require.NoError(t, err)
	assert.Equal(t, dns.MsgHdr{Id: query.Id, Response: true, Authoritative: true, RecursionDesired: true}, m.MsgHdr)
	require.Len(t, m.Answer, 1000)
	require.IsType(t, &dns.MX{}, m.Answer[999])
	assert.Equal(t, "MANY.z.test.\t60\tIN\tMX\t999 host999.z.test.", m.Answer[999].String())
}
