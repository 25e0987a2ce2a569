package signer_test

import (
	"math"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

func TestTheLongestExpireGivesSignaturesThatEndAfterTheyBegin(t *testing.T) {
	w, head := newWorld(t), dnstest.Spec
	head.Expire = math.MaxInt32
	w.sign(signer.Change{After: signer.Born(zone.New(dnstest.Name("@"), head.Head(1)), w.keys, zone.Set{}, w.now)})
	signatures := dnstest.Transfer(t, w.zone).Set(dns.TypeRRSIG)
	require.NotEmpty(t, signatures)
	for _, rr := range signatures {
		signature, _ := rr.(*dns.RRSIG)
		assert.True(t, zone.SerialAfter(signature.Expiration, signature.Inception), "%v", signature)
	}
	assert.False(t, w.step())
}

func TestASignatureThatWasMadeAheadIsNotUsedOnceARenewalHasPassedIt(t *testing.T) {
	w, memo := signedWorld(t), signer.Memo{}
	change := func() signer.Change {
		result := dnstest.Put(t, w.zone, "www 60 A 192.0.2.1")
		return signer.Change{Before: result.Before, After: result.After, Writes: result.Writes}
	}
	signer.Prepare(change(), w.keys, memo, w.now)()
	require.NotEmpty(t, memo)
	w.now = w.now.Add(15 * day)
	require.True(t, w.step())

	proofs, err := signer.Sign(change(), w.keys, memo, w.now)
	require.NoError(t, err)
	copied := dnstest.Transfer(t, proofs.After)
	copied.RequireValid(t, copied.Set(dns.TypeDNSKEY), time.Unix(proofs.After.Signing().End, 0))
}
