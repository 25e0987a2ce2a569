package authority

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/revoked"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Key is a key that signed a request. It never changes.
type Key struct {
	spec  feed.Key
	grant *grant
	peer  *peer // nil but for a secondary's key, which only reads

	// These are set for a secret that had ended before the engine was restored.
	revived, previousRevived *revoked.Ending
}

// newKey needs a.mu.
func (a *Authority) newKey(spec feed.Key, g *grant) *Key {
	k, owner := &Key{spec: spec, grant: g}, dnsname.Root
	if g.tenant != nil {
		owner = g.tenant.id
	}
	for _, p := range a.pools { // all of them, since a revived key can be moved to another
		if ending, revived := p.revoked.Revived(owner, spec.Secret, spec.ImportedAt); revived {
			k.revived = &ending
		}
		if ending, revived := p.revoked.Revived(owner, spec.PreviousSecret, time.Time{}); revived {
			k.previousRevived = &ending
		}
	}
	return k
}

// grant is what a tenant had when its keys were published. It points at the zones themselves, so a request that
// outlives its tenant cannot reach a successor's zone of the same name. That of a pool's peer has only a pool and an account.
type grant struct {
	pool    string
	tenant  *tenant
	account *account
	policy  *feed.Tenant
	zones   map[dnsname.Name]*held
}

func (p *pool) replaceKeys(old, keys []*Key) {
	for _, k := range old {
		namesakes, _ := p.keys.Get(k.spec.Name)
		if rest := slices.DeleteFunc(slices.Clone(namesakes), func(o *Key) bool { return o == k }); len(rest) > 0 {
			p.keys.Set(k.spec.Name, rest)
		} else {
			p.keys.Delete(k.spec.Name)
		}
	}
	for _, k := range keys {
		namesakes, _ := p.keys.Get(k.spec.Name)
		p.keys.Set(k.spec.Name, append([]*Key{k}, namesakes...))
	}
}

// regrant makes a tenant's keys anew from its record and zones, and forgets a tenant that has neither.
func (a *Authority) regrant(p *pool, t *tenant) {
	var g *grant
	var keys []*Key
	var peerSpecs []feed.Peer
	orphans := len(t.zones)
	if t.record != nil {
		g = &grant{pool: p.name, tenant: t, account: t.account.Load(), policy: &t.record.Tenant, zones: map[dnsname.Name]*held{}}
		g.account.setUpdateRate(t.record.MaxUpdateRate)
		// After a crash or a failed write, or while other servers are further on, the store and the feed can speak of
		// two lives of one zone, or of the tenant.
		sameLife := func(name dnsname.Name) bool {
			i := slices.IndexFunc(t.record.Zones, func(z feed.Zone) bool { return z.Name == name })
			return i < 0 || t.zones[name] == nil || t.record.Zones[i].CreatedAt.Equal(t.zones[name].info.GrantedAt)
		}
		sameTenant := sameLife(t.id)
		for name, h := range t.zones {
			if t.lists(name) {
				orphans--
			}
			if sameTenant && sameLife(name) {
				g.zones[name] = h
			}
		}
		for _, spec := range t.record.Keys {
			keys = append(keys, a.newKey(spec, g))
		}
		peerSpecs = t.record.Peers
	} else if len(t.zones) == 0 && p.tenants[t.id] == t {
		delete(p.tenants, t.id)
	}
	peers, peerKeys := a.enlist(p, t, g, t.audience(), peerSpecs)
	t.peers.Store(&peers)
	keys = append(keys, peerKeys...)
	p.replaceKeys(t.keys, keys)
	t.keys = keys
	p.orphans += orphans - t.orphans
	t.orphans = orphans
	delete(p.troubled, t)
	if orphans > 0 || len(revivedAmong(keys)) > 0 || t.record != nil && len(t.record.Contested) > 0 {
		p.troubled[t] = true
	}
}

// Admit checks a request's signature, which may be nil. It returns the key if the request may go on as that key's, and
// the signer for the reply. Where newer news might change the answer it first waits for an early poll, so that a secret
// or a zone works the moment it is issued, and a revoked secret stops however long the server was idle.
func (a *Authority) Admit(m *wire.Message, sig *tsig.Signature, source netip.Addr) (*Key, *tsig.Signer) {
	if sig == nil {
		// Clients find their zone by asking for its SOA. Other unsigned questions are not worth a poll.
		if m.Type == dns.TypeSOA && wire.Opcode(m.Raw) == dns.OpcodeQuery && a.find(m.Name, Asker{Source: source}) == nil {
			a.pollForZone(m.Name, Asker{Source: source})
		}
		return nil, nil
	}
	v := a.authenticate(sig)
	if a.awaitNews(v, m, sig, source) {
		v = a.authenticate(sig)
	}
	if v.refused != nil {
		a.noteEarly(m, sig, v)
		a.noteUnproven(m, v.key, journal.Origin{Time: a.Now(), Cause: journal.Update, Source: source}, v.refused)
		return nil, v.signer
	}
	return v.key, v.signer
}

// AdmitAtOnce is Admit for a good signature that no poll could tell more about. For any other it returns nil, and
// leaves no trace.
func (a *Authority) AdmitAtOnce(m *wire.Message, sig *tsig.Signature, source netip.Addr) (*Key, *tsig.Signer) {
	v := a.authenticate(sig)
	if v.refused != nil || v.worthAPoll(a, m, source) {
		return nil, nil
	}
	if f := a.keysInUse(v.key); f != nil && f.Stale() {
		return nil, nil
	}
	return v.key, v.signer
}

// awaitNews waits for a poll if one could change the verdict, and reports whether it did.
func (a *Authority) awaitNews(v verdict, m *wire.Message, sig *tsig.Signature, source netip.Addr) bool {
	isQuery := wire.Opcode(m.Raw) == dns.OpcodeQuery
	if isQuery && v.refused != nil && v.refused.Rule != refusal.BadTime {
		return a.pollFor(miss{key: sig.Key, source: source}, func() bool { return a.authenticate(sig).refused == nil })
	}
	// Secondaries ask for every zone's serial day and night, and learn nothing else that way.
	if isQuery && v.refused == nil && v.key.peer != nil && m.Type == dns.TypeSOA {
		by := Asker{v.key, source}
		return a.find(m.Name, by) == nil && a.pollForZone(m.Name, by)
	}
	polled := v.worthAPoll(a, m, source) && a.pollEarly()
	if v.refused != nil {
		return polled
	}
	if f := a.keysInUse(v.key); f != nil && f.Stale() {
		f.Refresh()
		return true
	}
	return polled
}

// verdict is the outcome of checking a signature. key is the one of that name, if there is one.
type verdict struct {
	key     *Key
	signer  *tsig.Signer
	refused *refusal.Refusal
}

// authenticate tries every key of the signature's name. If none verifies, the one that came closest gives the reason.
func (a *Authority) authenticate(sig *tsig.Signature) (closest verdict) {
	now := a.Now()
	for _, p := range *a.view.Load() {
		namesakes, _ := p.keys.Get(sig.Key)
		for _, k := range namesakes {
			v := k.verify(sig, now)
			if v.refused == nil || v.refused.Rule == refusal.BadTime {
				return v
			}
			if closest.key == nil || v.refused.Rule == refusal.BadSignature {
				closest = v
			}
		}
	}
	if closest.key != nil {
		return closest
	}
	return verdict{nil, sig.BadKey(), refusal.BadKey.Because("key %s is unknown, revoked or expired: check key_name", sig.Key)}
}

// verify follows RFC 8945 §5.2: the key, then the MAC, then the time. Keys and old secrets end by this server's clock,
// with no word from OpenBao.
func (k *Key) verify(sig *tsig.Signature, now time.Time) verdict {
	spec, secret, revived := &k.spec, k.spec.Secret, k.revived
	switch {
	case !spec.ExpiresAt.IsZero() && !now.Before(spec.ExpiresAt):
		return verdict{k, sig.BadKey(), refusal.BadKey.Because("the key expired at %s: get a new one, and renew its lease in time",
			spec.ExpiresAt.Format(time.RFC3339))}
	case spec.Algorithm != sig.Algorithm || !tsig.Supported(sig.Algorithm):
		return verdict{k, sig.BadKey(), refusal.BadAlgorithm.Because("wrong algorithm %s: set the client to %s",
			algorithmName(sig.Algorithm), algorithmName(spec.Algorithm))}
	case sig.MadeWith(secret):
	case len(spec.PreviousSecret) > 0 && now.Before(spec.PreviousExpiresAt) && sig.MadeWith(spec.PreviousSecret):
		secret, revived = spec.PreviousSecret, k.previousRevived
	default:
		return verdict{k, sig.BadSignature(),
			refusal.BadSignature.Because("wrong secret, or one that was rotated out: read the key from OpenBao again")}
	}
	if revived != nil && !now.Before(revived.WorksUntil) {
		return verdict{k, sig.BadSignature(), refusal.BadSignature.Because("this secret was revoked, and is in OpenBao again only " +
			"because that was restored from a snapshot: rotate the key, or have the operator import the secret anew")}
	}
	if skew, ok := sig.Skew(now); !ok {
		return verdict{k, sig.BadTime(secret),
			refusal.BadTime.Because("the client's clock is %+d s from the server's: set both by NTP", skew)}
	}
	return verdict{k, sig.Accept(secret), nil}
}

func algorithmName(n dnsname.Name) string { return strings.TrimSuffix(n.String(), ".") }

func (v verdict) worthAPoll(a *Authority, m *wire.Message, source netip.Addr) bool {
	switch {
	case v.refused != nil:
		return v.refused.Rule != refusal.BadTime
	case wire.Opcode(m.Raw) == dns.OpcodeUpdate || m.Type == dns.TypeAXFR || m.Type == dns.TypeIXFR:
		_, no := v.key.own(m.Name)
		return no != nil || v.key.checkPeer(source) != nil
	default:
		return a.find(m.Name, Asker{v.key, source}) == nil
	}
}

// own returns the key's zone of that name. The refusal is the same whether or not the zone is served.
func (k *Key) own(name dnsname.Name) (*held, *refusal.Refusal) {
	if h := k.grant.zones[name]; h != nil {
		return h, nil
	}
	if k.grant.tenant != nil {
		return nil, foreign(name, k)
	}
	if h := k.peer.reach(name); h != nil {
		return h, nil
	}
	return nil, refusal.ForeignZone.Because("%s is not a zone of pool %s: use the zones that its catalog lists", name, k.grant.pool)
}

func foreign(name dnsname.Name, k *Key) *refusal.Refusal {
	return refusal.ForeignZone.Because("%s is not a zone of key %s: use one of the key's zones, such as %s",
		name, k.spec.Name, k.grant.tenant.id)
}
