package differential_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 2, "how many seeds to run, each on servers of its own")
	messages  = flag.Int("messages", 1500, "how many updates to send for each seed")
	queries   = flag.Int("queries", 3, "how many queries follow each update")
)

const maxMismatches = 5

// mustOccur keeps a run from passing because nothing happened in it.
var mustOccur = []string{
	"update NOERROR", "update FORMERR", "update NOTZONE", "update NXDOMAIN", "update YXDOMAIN", "update NXRRSET", "update YXRRSET",
	"name in use", "name not in use", "set exists", "set does not exist", "set has values",
	"add", "delete name", "delete set", "delete record", "serial moved", "serial stayed",
	"query NOERROR", "query NXDOMAIN", "query SERVFAIL", "no data", "empty non-terminal", "wildcard", "chain", "DNAME", "referral", "glue",
}

func TestRandomUpdatesAndQueriesGetWhatBINDGives(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := &run{t: t, pair: newPair(t), seed: seed, seen: map[string]int{}}
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), t: t}
			r.ourZone, r.bindZone = r.ours.transfer(), r.bind.transfer()
			g.zone = r.bindZone.records
			for r.sent < *messages {
				r.update(g.update(), g.kinds)
				g.zone = r.ourZone.records
				for range *queries {
					r.query(g.question())
				}
			}
			t.Log(r.seen)
			for _, what := range mustOccur {
				assert.Positive(t, r.seen[what], "the run never had %q: send more messages", what)
			}
		})
	}
}

// run is one seed's state.
type run struct {
	pair
	t                 *testing.T
	seed              uint64
	ourZone, bindZone snapshot
	sent, mismatches  int
	seen              map[string]int
}

func (r *run) mismatch(what string, ours, bind any) {
	r.t.Errorf("-seed %d, message %d: %s\nTenantzone: %v\nBIND:       %v\nThe zone was:\n  %s",
		r.seed, r.sent, what, ours, bind, strings.Join(r.bindZone.lines, "\n  "))
	if r.mismatches++; r.mismatches == maxMismatches {
		r.t.FailNow()
	}
}

func (r *run) update(m *dns.Msg, kinds []string) {
	r.sent++
	rcode, want := r.ours.update(m), r.bind.update(m)
	if rcode != want {
		r.mismatch("the rcode of\n"+show(m), rcode, want)
	}
	r.seen["update "+rcode]++
	if rcode != "NOERROR" && want != "NOERROR" && r.sent < *messages {
		return // a change that it made shows in the next comparison
	}
	for _, kind := range kinds {
		r.seen[kind]++
	}

	ours, bind := r.ours.transfer(), r.bind.transfer()
	if o, b := ours.lines, bind.lines; !slices.Equal(o, b) {
		r.mismatch("the records that only one has after\n"+show(m), without(o, b), without(b, o))
		r.t.FailNow()
	}
	switch o, b := ours.soa.Serial-r.ourZone.soa.Serial, bind.soa.Serial-r.bindZone.soa.Serial; {
	case o == 0 && b == 0:
		r.seen["serial stayed"]++
	case o == 1 && b == 1:
		r.seen["serial moved"]++
	case o == 0 && allowSerialForSpelling(r.bindZone, bind):
		r.seen["BIND's serial moved for a spelling"]++
	case o == 0 && allowSerialForLoneDS(m, r.bindZone, bind):
		r.seen["BIND's serial moved for a lone DS"]++
	default:
		r.mismatch("the serial's rise after\n"+show(m), o, b)
	}
	r.ourZone, r.bindZone = ours, bind
}

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(line string) bool { return slices.Contains(others, line) })
}

func (r *run) query(name string, qtype uint16) {
	ours, bind := r.ours.query(name, qtype), r.bind.query(name, qtype)
	allowOneSetForANY(ours, bind)
	if o, b := describe(ours), describe(bind); o != b {
		r.mismatch(fmt.Sprint("the answer to ", name, " ", dns.Type(qtype)), o, b)
	}

	r.seen["query "+dns.RcodeToString[bind.Rcode]]++
	first := dns.TypeNone
	if len(bind.Answer) > 0 {
		first = bind.Answer[0].Header().Rrtype
	}
	owned := slices.ContainsFunc(r.bindZone.records, func(rr dns.RR) bool { return strings.EqualFold(rr.Header().Name, name) })
	noData := bind.Rcode == dns.RcodeSuccess && first == dns.TypeNone && !isReferral(bind)
	for what, occurred := range map[string]bool{
		"no data": noData && owned,
		"empty non-terminal": noData && !owned &&
			slices.ContainsFunc(r.bindZone.records, func(rr dns.RR) bool { return dns.IsSubDomain(name, rr.Header().Name) }),
		"wildcard": !owned && first == qtype && first != dns.TypeDNAME,
		"chain":    first == dns.TypeCNAME && len(bind.Answer) > 1,
		"DNAME":    first == dns.TypeDNAME && len(bind.Answer) > 1,
		"referral": isReferral(bind),
		"glue":     isReferral(bind) && len(bind.Extra) > 0,
	} {
		if occurred {
			r.seen[what]++
		}
	}
}
