package dnssec_test

import (
	"flag"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

var firstSeed = flag.Uint64("seed", 1, "the first seed of the random updates")

// longestChain is how many aliases every version of Unbound follows.
const longestChain = 6

// requireValidAnswers has a new Unbound validate a server's answers to random questions, and counts their kinds in seen.
func (g generator) requireValidAnswers(server netip.AddrPort, questions int, seen map[string]int) {
	g.t.Helper()
	resolver := g.validatorOf(server)
	for range questions {
		name, qtype := g.question()
		if server != g.server.Addr() && (qtype == dns.TypeKEY || qtype == dns.TypeNSEC) {
			continue // BIND says that an alias lacks these types, and Unbound takes no proof of that.
		}
		direct := ask(g.t, g.server.Addr(), name, qtype)
		if cut := only[*dns.NS](direct.Ns); cut != nil {
			seen[g.requireValidReferral(resolver, direct, cut[0].Hdr.Name)]++
			continue
		}
		if direct.Rcode == dns.RcodeServerFailure || len(only[*dns.CNAME](direct.Answer)) > longestChain {
			continue // A loop has no answer to validate.
		}
		if only[*dns.DNAME](direct.Answer) != nil && (qtype == dns.TypeCNAME || qtype == dns.TypeANY) {
			continue // Unbound then wants a signature for the CNAME that the DNAME stands for, whichever server it asks.
		}
		reply := ask(g.t, resolver, name, qtype)
		require.True(g.t, reply.AuthenticatedData, "Unbound says:\n%s\nand the primary:\n%s", reply, direct)
		if qtype != dns.TypePTR { // That of a small network goes on in another zone.
			require.Equal(g.t, direct.Rcode, reply.Rcode, "Unbound says:\n%s\nand the primary:\n%s", reply, direct)
		}
		for _, kind := range kindsOf(reply) {
			seen[kind]++
		}
	}
}

// requireValidReferral requires that a referral has the same proof as the answer about its DS, which Unbound validates.
func (g generator) requireValidReferral(resolver netip.AddrPort, referral *dns.Msg, cut string) (kind string) {
	g.t.Helper()
	requireSecure(g.t, resolver, cut, dns.TypeDS, "NOERROR")
	about := ask(g.t, g.server.Addr(), cut, dns.TypeDS)
	proof := slices.DeleteFunc(texts(slices.Concat(about.Answer, about.Ns)), func(line string) bool {
		return strings.Contains(line, "\tSOA")
	})
	require.Subset(g.t, lowered(texts(referral.Ns)), lowered(proof))
	if about.Answer == nil {
		return "referral without DS"
	}
	return "referral with DS"
}

func lowered(lines []string) []string {
	return strings.Split(strings.ToLower(strings.Join(lines, "\n")), "\n")
}

func kindsOf(reply *dns.Msg) []string {
	kinds := []string{dns.RcodeToString[reply.Rcode]}
	if reply.Rcode == dns.RcodeSuccess && reply.Answer == nil {
		kinds = append(kinds, "NODATA")
	}
	for _, signature := range only[*dns.RRSIG](reply.Answer) {
		kinds = append(kinds, dns.Type(signature.TypeCovered).String())
		if int(signature.Labels) < dns.CountLabel(signature.Hdr.Name) {
			kinds = append(kinds, "wildcard")
		}
	}
	for _, link := range only[*dns.NSEC3](reply.Ns) {
		if link.TypeBitMap == nil && link.Match(reply.Question[0].Name) {
			kinds = append(kinds, "empty non-terminal")
		}
	}
	return kinds
}

func checkRandomUpdates(t *testing.T, seed uint64, rounds int) {
	g, seen := signedWorld(t).generator(seed), map[string]int{}
	for range rounds {
		g.churn(80)
		g.requireVerified(allZones...)
		g.requireValidAnswers(g.server.Addr(), 400, seen)
	}
	for _, kind := range []string{
		"NXDOMAIN", "NODATA", "wildcard", "empty non-terminal", "CNAME", "DNAME", "PTR", "referral with DS", "referral without DS",
	} {
		assert.Positive(t, seen[kind], "%s in %v", kind, seen)
	}
}

func TestZonesAndAnswersValidateAfterRandomUpdates(t *testing.T) {
	t.Parallel()
	checkRandomUpdates(t, *firstSeed, 3)
}

func TestSoakZonesAndAnswersValidateAfterRandomUpdates(t *testing.T) {
	if !stacktest.Soak() {
		t.Skip("this is for make soak")
	}
	for seed := *firstSeed + 1; seed <= *firstSeed+10; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { checkRandomUpdates(t, seed, 8) })
	}
}

func TestEveryTypeValidatesWithCapitalsInItsData(t *testing.T) {
	t.Parallel()
	w := signedWorld(t)
	m := new(dns.Msg).SetUpdate(ownZone)
	for _, value := range values {
		m.Insert(parseZone(t, "all."+ownZone+" 60 "+value))
	}
	w.send(m)
	// The names of the chain's own records may be in use, and the apex may be an alias for all below it.
	for _, line := range w.transfer(ownZone) {
		if words := strings.Fields(line); words[3] == "NSEC3" {
			w.add(ownZone, dns.SplitDomainName(words[0])[0]+" 60 TXT taken")
		}
	}
	alias := new(dns.Msg).SetUpdate(childZone)
	alias.Insert(parseZone(t, childZone+" 60 DNAME "+ownZone))
	w.send(alias)

	w.requireVerified(ownZone, childZone)
	for _, value := range obsoleteValues {
		w.add(ownZone, "all 60 "+value)
	}
	resolver := w.validatorOf(w.server.Addr())
	for _, value := range slices.Concat(values, obsoleteValues) {
		rrtype := parseZone(t, ". 60 "+value)[0].Header().Rrtype
		requireSecure(t, resolver, "all."+childZone, rrtype, "RRSIG\t"+dns.Type(rrtype).String())
	}
}
