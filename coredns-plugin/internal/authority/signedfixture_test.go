package authority

import (
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// testdata/signed-data-dir.zip is a signed pool as v0.2.0 left it at a loss of power, in the middle of a rollover. The
// tenant's zone is partly signed with the new key, its child waits for caches, and its reverse zone has yet to begin. The
// keys were made for this file. It never changes: a new format gets a new one.
const (
	signedSerial   = 1894136408
	oldTag, newTag = 18560, 17504
)

func openSigned(t *testing.T) *server { return openDataDir(t, "testdata/signed-data-dir.zip") }

// signers returns the tags of the keys that have signed a zone's data.
func (s *server) signers(name string) feed.KeyTags {
	var tags []uint16
	for _, sets := range dnstest.Transfer(s.t, s.current(name)).Names {
		for _, rr := range sets[dns.TypeRRSIG] {
			signature, _ := rr.(*dns.RRSIG)
			if !slices.Contains([]uint16{dns.TypeDNSKEY, dns.TypeCDS, dns.TypeCDNSKEY}, signature.TypeCovered) {
				tags = append(tags, signature.KeyTag)
			}
		}
	}
	return feed.NewKeyTags(tags)
}

func TestASignedStoreOpensWithItsSignaturesKeysAndJournal(t *testing.T) {
	s, key := openSigned(t), format1Key(origin, origin)
	require.EqualValues(t, signedSerial, s.serial())
	s.requireAllValid()
	assert.Contains(t, s.records(origin), www)
	assert.Equal(t, "1 60 PTR www", s.pointers(reverse))
	assert.Equal(t, 2, s.childDS())
	assert.Equal(t, feed.NewKeyTags([]uint16{oldTag, newTag}), s.signers(origin))
	assert.Equal(t, feed.NewKeyTags([]uint16{oldTag}), s.signers(childZone))
	assert.Greater(t, s.current(childZone).Signing().WaitUntil, s.now().Unix())

	transfer := s.snapshot(key)
	increments := slices.Collect(journal.Increments(transfer.Zone, transfer.Since(signedSerial-1)))
	assert.True(t, slices.ContainsFunc(increments, func(rr zone.RR) bool { return rr.Type == dns.TypeNSEC3 || rr.Type == dns.TypeRRSIG }))

	for _, name := range []string{origin, childZone} { // Each is signed with another of the keys.
		require.Equal(t, "ok", s.send(key, name, "add new."+name+" A 192.0.2.2"))
	}
	s.requireAllValid()
}

func TestAStoredRolloverGoesOnWithOpenBaoAway(t *testing.T) {
	s := openSigned(t)
	t.Cleanup(s.Stop)
	s.startWithoutOpenBao()
	for _, name := range []string{origin, childZone, reverse} {
		s.await("the new key to sign "+name, func() bool { return s.signers(name) == feed.NewKeyTags([]uint16{newTag}) })
	}
	s.requireAllValid()
}
