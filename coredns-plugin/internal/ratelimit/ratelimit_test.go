package ratelimit

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

var (
	start  = time.Unix(1800000000, 0)
	victim = netip.MustParseAddr("192.0.2.1")
	www    = dnsname.MustParse("www.example.")
)

func limiter(rate, slip int, exempt ...netip.Prefix) *Limiter {
	return New(Config{Rate: rate, Slip: slip, IPv4Bits: 24, IPv6Bits: 56, Exempt: exempt}, start)
}

// verdicts spells what becomes of n responses at one time: + is sent, s slipped and - dropped.
func verdicts(l *Limiter, n int, after time.Duration) (text string) {
	for range n {
		text += string("+s-"[l.Judge(victim, Failure, start.Add(after))])
	}
	return text
}

func TestEveryNthResponseOverTheRateIsSlipped(t *testing.T) {
	for slip, want := range []string{"+++------", "+++ssssss", "+++-s-s-s", "+++--s--s"} {
		assert.Equal(t, want, verdicts(limiter(3, slip), 9, 0))
	}
}

func TestTheAllowanceComesBackAtTheRateAndIsNotSavedUp(t *testing.T) {
	l := limiter(4, 0)
	assert.Equal(t, "++++--", verdicts(l, 6, 0))
	assert.Equal(t, "-", verdicts(l, 1, 249*time.Millisecond))
	assert.Equal(t, "++-", verdicts(l, 3, 500*time.Millisecond))
	assert.Equal(t, "++++--", verdicts(l, 6, time.Hour))
}

func TestANetworkSharesOneAllowanceUnlessItIsExempt(t *testing.T) {
	l := limiter(1, 0, netip.MustParsePrefix("192.0.2.128/25"), netip.MustParsePrefix("fe80::/10"))
	for _, step := range []struct {
		source string
		want   Verdict
	}{
		{"192.0.2.1", Send}, {"192.0.2.127", Drop}, {"::ffff:192.0.2.2", Drop}, {"192.0.3.1", Send}, {"::ffff:192.0.2.128", Send},
		{"2001:db8::1", Send}, {"2001:db8:0:ff::1", Drop}, {"2001:db8:0:100::1", Send}, {"fe80::1%eth0", Send}, {"fe80::1%eth0", Send},
	} {
		assert.Equal(t, step.want, l.Judge(netip.MustParseAddr(step.source), Failure, start), step.source)
	}
}

func TestEachResponseHasItsOwnAllowance(t *testing.T) {
	l := limiter(1, 0)
	for _, want := range []Verdict{Send, Drop} {
		for i, id := range []Identity{
			Failure, Answer(www, 0), Answer(www, 1), Answer(www, 257), Answer(www.Parent(), 1), Denial(www), Referral(www),
		} {
			assert.Equal(t, want, l.Judge(victim, id, start), i)
		}
	}
	assert.Equal(t, Answer(www, 1), Answer([]byte(www), 1))
}

func TestAFloodFromManyNetworksNeitherFreesAVictimNorLimitsANewcomer(t *testing.T) {
	l := limiter(2, 0)
	assert.Equal(t, "++-", verdicts(l, 3, 0))
	for i := range 8 * groups * groupSize {
		if l.Judge(netip.AddrFrom4([4]byte{byte(i >> 16), byte(i >> 8), byte(i), 1}), Failure, start) != Send {
			t.Fatalf("network %d lost its first response", i)
		}
	}
	assert.Equal(t, "-", verdicts(l, 1, 0))
}

func TestConcurrentRequestsGetExactlyTheRate(t *testing.T) {
	l := limiter(1000, 2)
	var counts [3]atomic.Int64
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 1000 {
				counts[l.Judge(victim, Failure, start)].Add(1)
			}
		})
	}
	wg.Wait()
	assert.Equal(t, []int64{1000, 3500, 3500}, []int64{counts[Send].Load(), counts[Slip].Load(), counts[Drop].Load()})
}

func TestJudgingAllocatesNothing(t *testing.T) {
	l, source := limiter(1, 2, netip.MustParsePrefix("10.0.0.0/8")), victim
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		var name [dnsname.MaxWire]byte
		source = source.Next()
		l.Judge(source, Answer(append(name[:0], www...), 1), start)
	}))
}
