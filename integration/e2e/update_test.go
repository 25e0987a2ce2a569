package e2e_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestUpdatesAndQueriesWorkOverEveryTransport(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	for family, server := range map[string]netip.AddrPort{"v4": w.site.DNSPort.V4(), "v6": w.site.DNSPort.V6()} {
		for transport, digOption := range map[string]string{"udp": "+notcp", "tcp": "+tcp"} {
			label := family + "-" + transport
			t.Run(label, func(t *testing.T) {
				if family == "v6" && !port.HasIPv6() {
					stacktest.Missing(t, fmt.Errorf("cannot bind %s: enable IPv6 on the loopback interface", server.Addr()))
				}
				client := tool.NSUpdate{Server: server, Key: w.demo.Key, TCP: transport == "tcp"}
				client.Apply(t, addA(demoZone, label, "10.20.129.1")...)

				reply := tool.Dig(t, server, digOption, "-k", tool.KeyFile(t, w.demo.Key), label+"."+demoZone)
				require.Equal(t, []string{"10.20.129.1"}, reply.Values())
				require.Contains(t, reply.Text, "("+strings.ToUpper(transport)+")")
				require.Contains(t, reply.Text, "TSIG PSEUDOSECTION")
				require.True(t, reply.Verified(), reply.Text)
			})
		}
	}
}

func TestEachFaultyUpdateGetsItsAnswerAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.as(w.demo).Apply(t, append(addA(demoZone, "api", "10.20.129.1"), "update add api."+demoZone+" 60 A 10.20.129.2")...)
	before := w.contents(t)

	own := w.demo.Key
	const tsigError = "; TSIG error with server: tsig indicates error\n"
	for name, c := range map[string]struct {
		key stack.Key
		// fault follows a change that is fine in itself.
		fault, want string
	}{
		"unsigned":          {stack.Key{}, "", refused},
		"unknown key":       {forge("nobody.", own.Algorithm, own.Secret), "", tsigError + badKey},
		"another algorithm": {forge(own.Name, "hmac-sha512", own.Secret), "", tsigError + badKey},
		"MD5":               {forge(own.Name, "hmac-md5", own.Secret), "", tsigError + badKey},
		"wrong secret":      {forge(own.Name, own.Algorithm, wrongSecret), "", tsigError + "update failed: NOTAUTH(BADSIG)"},
		"another's secret":  {forge(own.Name, own.Algorithm, w.other.Key.Secret), "", tsigError + "update failed: NOTAUTH(BADSIG)"},

		"DNSKEY": {own, "update add " + demoZone + " 60 DNSKEY 257 3 13 " + wrongSecret, refused},
		"RRSIG": {
			own, "update add api." + demoZone + " 60 RRSIG A 13 5 60 20400101000000 20200101000000 1 " + demoZone + " " + wrongSecret,
			refused,
		},
		"NSEC":       {own, "update add api." + demoZone + " 60 NSEC z." + demoZone + " A", refused},
		"NSEC3PARAM": {own, "update add " + demoZone + " 60 NSEC3PARAM 1 0 0 -", refused},

		"a record in another's zone":       {own, "update add new." + otherZone + " 60 A 10.20.129.1", "update failed: NOTZONE"},
		"a record in its own other zone":   {own, "update add 1." + demoReverse + " 60 PTR api." + demoZone, "update failed: NOTZONE"},
		"an escaped dot before the zone":   {own, `update add a\.` + demoZone + " 60 TXT x", "update failed: NOTZONE"},
		"a prerequisite in another's zone": {own, "prereq yxdomain " + otherZone, "update failed: NOTZONE"},

		"a name that should be absent": {own, "prereq nxdomain api." + demoZone, "update failed: YXDOMAIN"},
		"a name that should be there":  {own, "prereq yxdomain absent." + demoZone, "update failed: NXDOMAIN"},
		"a set that should be absent":  {own, "prereq nxrrset api." + demoZone + " A", "update failed: YXRRSET"},
		"a set that should be there":   {own, "prereq yxrrset api." + demoZone + " TXT", "update failed: NXRRSET"},
		"only part of a set":           {own, "prereq yxrrset api." + demoZone + " A 10.20.129.1", "update failed: NXRRSET"},
	} {
		t.Run(name, func(t *testing.T) {
			commands := addA(demoZone, "fine", "10.20.129.3")
			if c.fault != "" {
				commands = append(commands, c.fault)
			}
			assert.Equal(t, c.want, tool.NSUpdate{Server: w.server.Addr(), Key: c.key}.Send(t, commands...))
		})
	}
	require.ElementsMatch(t, before, w.contents(t))
}

// nsupdate does not show these fields, and cannot be given a wrong clock.
func TestTSIGErrorsCarryTheFieldsOfRFC8945(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	own, hourAgo := w.demo.Key, time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		key      stack.Key
		signedAt time.Time
		code     uint16
		macSize  uint16
	}{
		"BADKEY":  {forge("nobody.", own.Algorithm, own.Secret), time.Now(), dns.RcodeBadKey, 0},
		"BADSIG":  {forge(own.Name, own.Algorithm, wrongSecret), time.Now(), dns.RcodeBadSig, 0},
		"BADTIME": {own, hourAgo, dns.RcodeBadTime, 32},
	} {
		t.Run(name, func(t *testing.T) {
			// The library calls each of these an error, and returns the reply too.
			reply, err := w.goUpdate("udp", c.key, "new."+demoZone, c.signedAt)
			require.NotNil(t, reply, err)
			require.Equal(t, dns.RcodeNotAuth, reply.Rcode)
			tsig := reply.IsTsig()
			require.NotNil(t, tsig)
			assert.Equal(t, c.code, tsig.Error)
			assert.Equal(t, c.macSize, tsig.MACSize)
			assert.InDelta(t, c.signedAt.Unix(), tsig.TimeSigned, 300, "a client checks this against its own clock")
			if c.code == dns.RcodeBadTime {
				assert.EqualValues(t, 6, tsig.OtherLen, "the server's time")
			}
		})
	}
	require.Equal(t, "NXDOMAIN", w.dig(t, "new."+demoZone).Status)
}

func TestUpdatesComeOnlyFromAllowedSources(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", stack.Fields{"allow_update_from": "127.0.0.2/32"})
	require.NoError(t, err)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))

	for _, tcp := range []bool{false, true} {
		client := tool.NSUpdate{Server: w.server.Addr(), Key: w.demo.Key, TCP: tcp}
		label := fmt.Sprintf("tcp-%t", tcp)
		require.Equal(t, refused, client.Send(t, append(addA(demoZone, label, "10.20.129.9"), "local 127.0.0.3")...))
		client.Apply(t, append(addA(demoZone, label, "10.20.129.1"), "local 127.0.0.2")...)
		w.answers(t, w.demo, label)
	}
	w.publishes(t, w.other, "anywhere")
}

func TestEveryFormOfUpdateAppliesAndOnlyAChangeMovesTheSerial(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	const name = "n." + demoZone
	for _, step := range []struct {
		what     string
		commands []string
		changes  bool
		// want is every record at the name afterwards, without the owner.
		want []string
	}{
		{"add", []string{"prereq nxdomain " + name, "add " + name + " 60 A 10.20.129.1", "add " + name + " 60 TXT a"},
			true, []string{"60 IN A 10.20.129.1", `60 IN TXT "a"`}},
		{"add again, in upper case", []string{"add " + strings.ToUpper(name) + " 60 A 10.20.129.1"},
			false, []string{"60 IN A 10.20.129.1", `60 IN TXT "a"`}},
		{"prerequisites alone", []string{"prereq yxrrset " + name + " A 10.20.129.1", "prereq nxrrset " + name + " MX"},
			false, []string{"60 IN A 10.20.129.1", `60 IN TXT "a"`}},
		{"a CNAME onto other data", []string{"add " + name + " 60 CNAME x.example.org."},
			false, []string{"60 IN A 10.20.129.1", `60 IN TXT "a"`}},
		{"add with another TTL", []string{"add " + name + " 5 A 10.20.129.2"},
			true, []string{"5 IN A 10.20.129.1", "5 IN A 10.20.129.2", `60 IN TXT "a"`}},
		{"delete one record", []string{"del " + name + " A 10.20.129.1"},
			true, []string{"5 IN A 10.20.129.2", `60 IN TXT "a"`}},
		{"delete a set", []string{"del " + name + " TXT"}, true, []string{"5 IN A 10.20.129.2"}},
		{"delete a set and add it back", []string{"del " + name + " A", "add " + name + " 5 A 10.20.129.2"},
			false, []string{"5 IN A 10.20.129.2"}},
		{"replace the name by a CNAME", []string{"del " + name, "add " + name + " 0 CNAME x.example.org."},
			true, []string{"0 IN CNAME x.example.org."}},
		{"a CNAME onto a CNAME", []string{"add " + name + " 60 CNAME y.example.org."}, true, []string{"60 IN CNAME y.example.org."}},
		{"delete the name", []string{"del " + name}, true, nil},
		{"delete what is absent", []string{"del " + name}, false, nil},
		{"an unknown type", []string{"add " + name + ` 60 TYPE65280 \# 2 ABCD`}, true, []string{`60 IN TYPE65280 \# 2 ABCD`}},
	} {
		before := w.serial(t, demoZone)
		w.as(w.demo).Apply(t, append([]string{"zone " + demoZone}, step.commands...)...)

		var got []string
		for _, record := range tool.Transfer(t, w.server.Addr(), w.demo.Key, demoZone).Answer {
			if rest, ok := strings.CutPrefix(record, name+" "); ok {
				got = append(got, rest)
			}
		}
		require.ElementsMatch(t, step.want, got, step.what)
		require.Equal(t, step.changes, w.serial(t, demoZone) != before, "whether %q moves the serial", step.what)
	}
}

func TestDeletingTheApexKeepsItsSOAAndNS(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.as(w.demo).Apply(t, "zone "+demoZone, "update add "+demoZone+" 60 TXT apex")
	require.Len(t, w.dig(t, demoZone, "TXT").Answer, 1)

	w.as(w.demo).Apply(t, "zone "+demoZone, "update delete "+demoZone)
	for rrtype, want := range map[string]int{"TXT": 0, "SOA": 1, "NS": 1} {
		assert.Len(t, w.dig(t, demoZone, rrtype).Answer, want, rrtype)
	}
}
