package dnssec_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const outsideZone = "example.net."

const outsideConfig = `
acl:
  - id: operator
    address: 127.0.0.1
    action: update
policy:
  - id: single
    single-type-signing: on
zone:
  - domain: %s
    file: %q
    acl: operator
    dnssec-signing: on
    dnssec-policy: single
`

// outside is a Knot that signs the zone above the site's, and an Unbound whose only trust anchor is that zone's key.
type outside struct {
	t                *testing.T
	parent, resolver netip.AddrPort
}

func (w *world) startOutside() outside {
	w.t.Helper()
	file := filepath.Join(w.t.TempDir(), "zone")
	require.NoError(w.t, stack.WriteFile(file,
		"@ 1 SOA ns.test. hostmaster.test. 1 60 60 600 1\n@ 1 NS ns.test.\n"+siteZone+" 1 NS ns.test.\n"))
	parent := tool.StartKnot(w.t, tool.KnotConfig{Body: fmt.Sprintf(outsideConfig, outsideZone, file)}).Addr
	var keys []*dns.DNSKEY
	stacktest.Eventually(w.t, "Knot to sign", func() error {
		keys = only[*dns.DNSKEY](ask(w.t, parent, outsideZone, dns.TypeDNSKEY).Answer)
		if keys == nil {
			return errors.New("it has no key")
		}
		return nil
	})
	config := forwardZone(outsideZone, parent) + forwardZone(siteZone, w.server.Addr()) + "server:\n" + trustAnchor(keys[0])
	return outside{w.t, parent, tool.Unbound(w.t, config)}
}

// setDS replaces the site zone's DS set, and waits for the old one's TTL as the operator is told to.
func (o outside) setDS(records []dns.RR) {
	o.t.Helper()
	commands := []string{"zone " + outsideZone, "delete " + siteZone + " DS"}
	for _, record := range records {
		record.Header().Ttl = 1
		commands = append(commands, "add "+record.String())
	}
	tool.NSUpdate{Server: o.parent}.Apply(o.t, commands...)
	stacktest.Eventually(o.t, "the resolver to forget the old DS", func() error {
		if reply := ask(o.t, o.resolver, siteZone, dns.TypeDS); len(only[*dns.DS](reply.Answer)) != len(records) {
			return fmt.Errorf("it has %s", reply)
		}
		return nil
	})
}

// asker keeps a resolver's cache warm, and fails the test at each wrong answer.
type asker struct {
	t *testing.T
	// mustBeSecure makes an answer without AD a wrong one.
	mustBeSecure atomic.Bool
	// secure and insecure count the rounds in which every answer had AD, and in which none had.
	secure, insecure atomic.Int64
}

func startAsker(t *testing.T, resolver netip.AddrPort) *asker {
	a := &asker{t: t}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for round := 0; ctx.Err() == nil && !t.Failed(); round++ {
			a.askRound(resolver, round)
			time.Sleep(100 * time.Millisecond) // This only spares the CPU.
		}
	})
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	return a
}

// askRound asks for names that the cache has and for new ones, so that old and new data meet old and new keys.
func (a *asker) askRound(resolver netip.AddrPort, round int) {
	var secure []bool
	for _, zone := range []string{siteZone, ownZone, childZone} {
		for label, rcode := range map[string]int{
			"brief": dns.RcodeSuccess, "lasting": dns.RcodeSuccess, fmt.Sprint(round, ".wild"): dns.RcodeSuccess,
			fmt.Sprint(round, ".alias"): dns.RcodeSuccess, fmt.Sprint("missing", round): dns.RcodeNameError,
		} {
			mustBeSecure := a.mustBeSecure.Load()
			reply, err := exchange(resolver, label+"."+zone, dns.TypeA)
			if err != nil || reply.Rcode != rcode || mustBeSecure && a.mustBeSecure.Load() && !reply.AuthenticatedData {
				a.t.Errorf("%s.%s at %s: %v\n%s", label, zone, time.Now().Format(time.TimeOnly), err, reply)
				return
			}
			secure = append(secure, reply.AuthenticatedData)
		}
	}
	if !slices.Contains(secure, false) {
		a.secure.Add(1)
	}
	if !slices.Contains(secure, true) {
		a.insecure.Add(1)
	}
}

// await returns after some more rounds of one kind.
func (a *asker) await(what string, rounds *atomic.Int64) {
	a.t.Helper()
	enough := rounds.Load() + 5
	stacktest.Eventually(a.t, what, func() error {
		if rounds.Load() < enough && !a.t.Failed() {
			return errors.New("too few rounds had them")
		}
		return nil
	})
	require.False(a.t, a.t.Failed())
}

// retire tries until the engine allows it, as the most impatient operator would.
func (w *world) retire() {
	w.t.Helper()
	stacktest.Eventually(w.t, "the engine to retire the key", func() error {
		_, err := w.site.Operator.Write(w.t.Context(), poolPath+"/dnssec/retire", nil)
		return err
	})
}

// requireCDS requires that the site zone asks its parent for the DS records that the engine gives.
func (w *world) requireCDS() {
	w.t.Helper()
	var asked, askedByKey []dns.RR
	for _, record := range only[*dns.CDS](ask(w.t, w.server.Addr(), siteZone, dns.TypeCDS).Answer) {
		record.Hdr.Rrtype = dns.TypeDS
		asked = append(asked, &record.DS)
	}
	for _, record := range only[*dns.CDNSKEY](ask(w.t, w.server.Addr(), siteZone, dns.TypeCDNSKEY).Answer) {
		askedByKey = append(askedByKey, record.ToDS(dns.SHA256))
	}
	require.ElementsMatch(w.t, texts(w.ds(siteZone)), texts(asked))
	require.ElementsMatch(w.t, texts(asked), texts(askedByKey))
}

func TestAWarmCacheNeverFailsThroughAnEnablingARolloverAndADisabling(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t), nil)
	w.onboard(nil)
	for _, zone := range []string{siteZone, ownZone, childZone} {
		w.add(zone, "brief 1 A 192.0.2.1", "lasting 5 A 192.0.2.1", "*.wild 1 A 192.0.2.1", "*.alias 1 CNAME lasting."+zone)
	}
	outside := w.startOutside()
	asker := startAsker(t, outside.resolver)
	asker.await("unsigned answers", &asker.insecure)

	w.write(poolPath, fields{"dnssec": true})
	w.awaitState("on")
	w.requireCDS()
	first := w.ds(siteZone)
	outside.setDS(first)
	asker.await("secure answers", &asker.secure)
	asker.mustBeSecure.Store(true)

	w.write(poolPath+"/dnssec/rotate", nil)
	stacktest.Eventually(t, "the engine to give the new DS", func() error {
		if len(w.ds(siteZone)) < 2 || w.read(poolPath + "/dnssec").Data["can_retire"] != true {
			return errors.New("it does not")
		}
		return nil
	})
	w.requireCDS()
	for _, objection := range objections(t, ownZone, w.transfer(ownZone)) {
		// Knot 3.2 takes neither of two keys with flags 257 for one that signs data, even in a zone that BIND has signed.
		require.Contains(t, objection, "kzonecheck: ")
	}
	outside.setDS(w.ds(siteZone))
	w.retire()
	w.awaitState("on")
	w.requireCDS()
	second := w.ds(siteZone)
	require.Len(t, second, 1)
	require.NotEqual(t, only[*dns.DS](first)[0].Digest, only[*dns.DS](second)[0].Digest)
	outside.setDS(second)
	w.requireVerified(siteZone, ownZone)

	w.write(poolPath, fields{"dnssec": false})
	stacktest.Eventually(t, "CDS to ask for the deletion", func() error {
		if asked := only[*dns.CDS](ask(t, outside.resolver, siteZone, dns.TypeCDS).Answer); len(asked) != 1 || asked[0].Algorithm != 0 {
			return fmt.Errorf("it is %v", asked)
		}
		return nil
	})
	asker.await("secure answers", &asker.secure)
	asker.mustBeSecure.Store(false)
	outside.setDS(nil)
	w.retire()
	w.awaitState("off")
	asker.await("unsigned answers", &asker.insecure)
	for _, zone := range allZones {
		require.NotRegexp(t, ` IN (RRSIG|NSEC3|NSEC3PARAM|DNSKEY|CDS|CDNSKEY|DS) `, w.transfer(zone))
	}
}

func TestSignaturesAreRenewedWhileOpenBaoIsSealed(t *testing.T) {
	t.Parallel()
	const day = 24 * 60 * 60
	host := stacktest.OwnHost(t)
	w := newWorld(t, host, fields{"dnssec": true})
	w.onboard(nil)
	w.add(ownZone, "www 60 A 10.20.129.1")
	w.awaitState("on")
	resolver := w.validatorOf(w.server.Addr())

	// A renewal is due when the pool's expire and a day remain. A slow machine may pass that moment before it has sealed.
	var end int64
	for margin := int64(3); ; margin *= 2 {
		end = w.signaturesEnd()
		w.write(poolPath, fields{"expire": end - time.Now().Unix() - day - margin})
		w.settle()
		require.NoError(t, host.Seal(t.Context()))
		if w.signaturesEnd() == end {
			break
		}
		require.NoError(t, host.Unseal(t.Context()))
		w.settle()
	}
	w.server.Process.Kill()
	require.NoError(t, w.server.Start(t.Context()))
	w.awaitSignaturesPast(end)

	w.add(ownZone, "sealed 60 A 10.20.129.2")
	w.requireVerified(allZones...)
	requireSecure(t, resolver, "2."+ownReverse, dns.TypePTR, "sealed."+ownZone)
	for _, zone := range allZones {
		for _, signature := range only[*dns.RRSIG](ask(t, w.server.Addr(), zone, dns.TypeRRSIG).Answer) {
			require.Greater(t, int64(signature.Expiration), end)
		}
	}
}
