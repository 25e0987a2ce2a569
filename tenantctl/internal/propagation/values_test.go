package propagation

import (
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
)

func recordsOf(t *testing.T, lines ...string) (rrs []dns.RR) {
	for _, line := range lines {
		rr, err := dns.NewRR("$ORIGIN " + zone + "\n" + line)
		require.NoError(t, err)
		rrs = append(rrs, rr)
	}
	return rrs
}

func lagging(t *testing.T, want Want, addresses ...string) []Server {
	servers, err := ValueChecker{Servers: []NameServer{{addresses}}}.Await(t.Context(), zone, []Want{want}, 0)
	require.NoError(t, err)
	return servers
}

func TestAReplyIsComparedByItsValues(t *testing.T) {
	text := Want{Name: "a." + zone, Type: dns.TypeTXT, Records: recordsOf(t, `a TXT "one"`)}
	challenge := text
	challenge.AmongOthers = true
	gone := Want{Name: "a." + zone, Type: dns.TypeTXT}
	glue := Want{Name: "ns.a." + zone, Type: dns.TypeA, Records: recordsOf(t, "ns.a A 192.0.2.1")}
	referral := recordsOf(t, "a NS ns.a")
	authoritative := dns.MsgHdr{Authoritative: true}
	for name, c := range map[string]struct {
		want    Want
		reply   dns.Msg
		current bool
	}{
		"cut elsewhere":            {text, dns.Msg{MsgHdr: authoritative, Answer: recordsOf(t, `A TXT "o" "ne"`)}, true},
		"another case":             {text, dns.Msg{MsgHdr: authoritative, Answer: recordsOf(t, `a TXT "ONE"`)}, false},
		"one too many":             {text, dns.Msg{MsgHdr: authoritative, Answer: recordsOf(t, `a TXT "one"`, `a TXT "two"`)}, false},
		"among others":             {challenge, dns.Msg{MsgHdr: authoritative, Answer: recordsOf(t, `a TXT "one"`, `a TXT "two"`)}, true},
		"from a cache":             {text, dns.Msg{Answer: text.Records}, false},
		"gone":                     {gone, dns.Msg{MsgHdr: dns.MsgHdr{Authoritative: true, Rcode: dns.RcodeNameError}}, true},
		"a failure is not absence": {gone, dns.Msg{MsgHdr: dns.MsgHdr{Authoritative: true, Rcode: dns.RcodeServerFailure}}, false},
		"a lame server":            {gone, dns.Msg{Ns: recordsOf(t, "org. NS ns.example.")}, false},
		"a delegated challenge":    {challenge, dns.Msg{Ns: referral}, false},
		"glue":                     {glue, dns.Msg{Ns: referral, Extra: glue.Records}, true},
		"old glue":                 {glue, dns.Msg{Ns: referral, Extra: recordsOf(t, "ns.a A 192.0.2.2")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			address := serve(t, true, func(_, reply *dns.Msg, _ *dns.SOA) {
				reply.Authoritative, reply.Rcode = c.reply.Authoritative, c.reply.Rcode
				reply.Answer, reply.Ns, reply.Extra = c.reply.Answer, c.reply.Ns, c.reply.Extra
			})
			require.Equal(t, c.current, len(lagging(t, c.want, address)) == 0)
		})
	}
}

func TestANameServerIsJudgedByTheAddressesThatAnswer(t *testing.T) {
	want := Want{Name: "a." + zone, Type: dns.TypeA, Records: recordsOf(t, "a A 192.0.2.1")}
	current := serve(t, true, func(_, reply *dns.Msg, _ *dns.SOA) { reply.Answer = want.Records })
	behind := serve(t, true, func(_, reply *dns.Msg, _ *dns.SOA) { reply.Answer = nil })
	silent := serve(t, true, func(_, reply *dns.Msg, _ *dns.SOA) { reply.Id++ }) // The client takes this for no reply.
	require.Empty(t, lagging(t, want, silent, current, silent))
	require.Equal(t, Behind, lagging(t, want, current, behind)[0].State)
	require.Equal(t, Unreachable, lagging(t, want, silent)[0].State)
}

func TestAListingSaysWhatANameMustAnswer(t *testing.T) {
	wildcard := recordsOf(t, "* A 192.0.2.1")
	listing := backend.Listing{
		Records: append(recordsOf(t, `text TXT "x"`, "below.empty A 192.0.2.2"), wildcard...),
		Foreign: []backend.Foreign{{Name: "*.proxied." + zone, Type: dns.TypeCNAME}},
	}
	for label, records := range map[string][]dns.RR{"gone": wildcard, "far.gone": wildcard, "text": nil, "empty": nil, "x.text": nil} {
		listed := Listed(listing, []Want{{Name: label + "." + zone, Type: dns.TypeA}})
		require.Equal(t, records, listed[0].Records, label)
	}
	require.Empty(t, Listed(listing, []Want{{Name: "x.proxied." + zone, Type: dns.TypeA}}))
}
