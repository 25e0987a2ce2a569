package signer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const day = 24 * time.Hour

// world is one zone, its pool's keys and a clock.
type world struct {
	t    testing.TB
	zone *zone.Zone
	spec feed.DNSSEC
	keys *signer.Keys
	now  time.Time
}

func newWorld(t testing.TB, lines ...string) *world {
	head := dnstest.Spec
	head.NegativeTTL, head.Retry, head.Expire = 10, 600, uint32((14 * day).Seconds())
	w := &world{t: t, zone: zone.New(dnstest.Name("@"), head.Head(1)), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.zone = dnstest.Put(t, w.zone, lines...).After
	w.rotate()
	return w
}

// signedWorld has a zone that was made in a signed pool.
func signedWorld(t testing.TB, lines ...string) *world {
	w := newWorld(t, lines...)
	change := signer.Change{After: signer.Born(w.zone, w.keys, zone.Set{}, w.now)}
	for name, node := range w.zone.Nodes() {
		change.Writes = append(change.Writes, zone.Write{Name: name, After: node})
	}
	w.sign(change)
	return w
}

func (w *world) decide(change func(*feed.DNSSEC)) {
	w.now = w.now.Add(time.Second)
	change(&w.spec)
	var err error
	w.keys, err = signer.NewKeys(w.spec, w.now)
	require.NoError(w.t, err)
}

func (w *world) rotate() {
	w.decide(func(d *feed.DNSSEC) { d.Keys = append(d.Keys, dnstest.SigningKey(w.t, w.now)) })
}

func (w *world) sign(c signer.Change) (writes []zone.Write) {
	proofs, err := signer.Sign(c, w.keys, nil, w.now)
	require.NoError(w.t, err)
	w.zone = proofs.After
	return slices.Concat(c.Writes, proofs.Writes)
}

func (w *world) apply(z *zone.Zone, lines ...string) zone.Result {
	request, refused := update.Parse(dnstest.Parse(w.t, dnstest.Pack(w.t, dnstest.Update(w.t, dnstest.Origin, lines...))))
	require.Nil(w.t, refused)
	result, refused := request.Apply(z, update.Terms{Now: w.now})
	require.Nil(w.t, refused)
	return result
}

func (w *world) update(lines ...string) (writes []zone.Write) {
	result := w.apply(w.zone, lines...)
	return w.sign(signer.Change{Before: result.Before, After: result.After, Writes: result.Writes})
}

// step reports whether one was due.
func (w *world) step() bool {
	step := signer.Next(w.zone, w.keys, w.now)
	if step != signer.None {
		result, resign := step.Take(w.zone, w.keys, w.now)
		w.sign(signer.Change{Before: result.Before, After: result.After, Writes: result.Writes, Resign: resign})
	}
	return step != signer.None
}

func (w *world) requireValid() {
	w.t.Helper()
	copied := dnstest.Transfer(w.t, w.zone)
	copied.RequireValid(w.t, copied.Set(dns.TypeDNSKEY), w.now.Add(14*day))
}

func randomChange(r *rand.Rand) string {
	labels := []string{"a", "b", "*"}
	var name []string
	for range 1 + r.IntN(3) {
		name = append(name, labels[r.IntN(len(labels))])
		labels = labels[:2] // The DNS library takes any name that starts with an asterisk for a wildcard.
	}
	owner := strings.Join(name, ".")
	data := []string{
		"A 192.0.2.1", "3600 A 192.0.2.2", "TXT x", "MX 1 MAIL.Example.", "CNAME a", "NS ns.a", "DNAME elsewhere.", "HTTPS 1 Svc.Example.",
		"DS 1 13 2 " + strings.Repeat("ab", 32), "CAA 0 issue x", `TYPE65280 \# 1 00`,
	}[r.IntN(11)]
	switch r.IntN(5) {
	case 0:
		return "del " + owner
	case 1:
		return "del " + owner + " " + []string{"NS", "DNAME", "DS"}[r.IntN(3)]
	}
	return "add " + owner + " " + data
}

func TestRandomUpdatesKeepTheZoneValidAndTheirDiffsLeadToIt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	w := signedWorld(t)
	for range 150 {
		before := w.zone
		writes := w.update(randomChange(r), randomChange(r))
		w.requireValid()

		records := func(z *zone.Zone) []zone.RR {
			return slices.DeleteFunc(slices.Collect(z.Transfer()), func(rr zone.RR) bool { return rr.Type == dns.TypeSOA })
		}
		removed, added := zone.Diff(w.zone.Apex(), writes)
		patched := slices.DeleteFunc(records(before), func(rr zone.RR) bool { return slices.Contains(removed, rr) })
		require.ElementsMatch(t, records(w.zone), append(patched, added...))

		// Another server on the same store gets only the writes.
		require.Equal(t, slices.Collect(w.zone.Transfer()), slices.Collect(before.With(w.zone.Head(), writes).Transfer()))
	}
}

func hosts(count int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprintf("h%d.n%d A 192.0.2.1", i, i%7))
	}
	return lines
}

func TestAnUpdateSignsWhatItChangesAndNoMore(t *testing.T) {
	w := signedWorld(t, hosts(300)...)
	usage := w.zone.Usage()
	_, added := zone.Diff(w.zone.Apex(), w.update("add new.n1 A 192.0.2.1"))
	signatures := slices.DeleteFunc(added, func(rr zone.RR) bool { return rr.Type != dns.TypeRRSIG })
	assert.Len(t, signatures, 4, "the set, its link, the link before, and the SOA")
	assert.Equal(t, usage.Records+1, w.zone.Usage().Records)
}

func TestTheFirstSigningGoesOnOutOfSightBesideUpdates(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	w := newWorld(t, hosts(200)...)
	steps := 0
	for ; !w.zone.Signed(); steps++ {
		require.Empty(t, dnstest.Transfer(t, w.zone).Set(dns.TypeRRSIG))
		w.update(randomChange(r), fmt.Sprintf("del h%d.n%d", steps*20, steps*20%7))
		require.True(t, w.step())
	}
	assert.Greater(t, steps, 5)
	assert.Empty(t, signer.DS(w.zone))
	w.requireValid()
}

func TestSignaturesAreRenewedWhileTheExpireTimeRemains(t *testing.T) {
	w := signedWorld(t, hosts(40)...)
	renewals := 0
	for range 60 {
		w.now = w.now.Add(day - time.Minute)
		w.requireValid()
		serial := w.zone.Head().Serial()
		for w.step() {
			w.requireValid()
		}
		if w.zone.Head().Serial() != serial {
			renewals++
		}
	}
	assert.InDelta(t, 6, renewals, 2)
}

func TestZonesThatWereSignedTogetherAreRenewedApart(t *testing.T) {
	w := newWorld(t)
	days := map[int64]bool{}
	for i := range 50 {
		z := signer.Born(zone.New(dnsname.MustParse(fmt.Sprintf("t%d.test", i)), w.zone.Head()), w.keys, zone.Set{}, w.now)
		days[z.Signing().End/int64(day.Seconds())] = true
	}
	assert.GreaterOrEqual(t, len(days), 7)
}

func TestAZoneWithNoRoomForAHashStaysUnsigned(t *testing.T) {
	w := newWorld(t)
	longest := strings.Repeat(strings.Repeat("a", 54)+".", 4)[1:] + "a"
	for name, signed := range map[string]bool{longest: true, "a" + longest: false} {
		z := zone.New(dnsname.MustParse(name), w.zone.Head())
		assert.Equal(t, signed, signer.Born(z, w.keys, zone.Set{}, w.now).Signed())
		assert.Equal(t, signed, zone.HashOf(z.Apex()).Owner(z.Apex()).Valid())
	}
}

func BenchmarkSignAnAddedName(b *testing.B) {
	w := signedWorld(b, hosts(1000)...)
	base, added := w.zone, dnstest.Put(b, w.zone, "new A 192.0.2.1")
	for b.Loop() {
		w.sign(signer.Change{Before: base, After: added.After, Writes: added.Writes})
	}
}

// stored is what a store has after some writes.
type stored map[dnsname.Name]zone.Node

func (s stored) take(writes []zone.Write) {
	for _, w := range writes {
		s[w.Name] = w.After
		if w.After == "" {
			delete(s, w.Name)
		}
	}
}

// commit signs several updates as one batch.
func (w *world) commit(updates ...string) []zone.Write {
	change := signer.Change{Before: w.zone, After: w.zone}
	for _, line := range updates {
		result := w.apply(change.After, line)
		change.After, change.Writes = result.After, append(change.Writes, result.Writes...)
	}
	return w.sign(change)
}

func TestANameThatIsDeletedAndMadeAgainInOneBatchIsSignedOnEveryServer(t *testing.T) {
	w := signedWorld(t, "www A 192.0.2.1")
	before := w.zone
	writes := w.commit("del www", "add www A 192.0.2.1")
	w.zone = before.With(w.zone.Head(), writes)
	w.requireValid()
}

func TestTheEndOfSigningLeavesNoProofInTheStore(t *testing.T) {
	w, store := newWorld(t), stored{}
	for _, line := range hosts(700) {
		store.take(w.commit("add " + line))
	}
	step := func() bool {
		w.now = w.now.Add(time.Hour)
		next := signer.Next(w.zone, w.keys, w.now)
		if next != signer.None {
			result, resign := next.Take(w.zone, w.keys, w.now)
			store.take(w.sign(signer.Change{Before: result.Before, After: result.After, Writes: result.Writes, Resign: resign}))
		}
		return w.zone.Signing() != nil
	}
	for !w.zone.Signed() {
		step()
	}
	w.decide(func(d *feed.DNSSEC) { d.RetiredAt = w.now })
	for i := 699; step(); i-- {
		store.take(w.commit(fmt.Sprintf("del h%d.n%d", i, i%7)))
	}
	assert.Len(t, store, w.zone.Usage().Records)
}
