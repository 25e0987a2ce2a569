package authority

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// Key is a key that signed a request. It never changes.
type Key struct {
	spec  feed.Key
	grant *grant
}

// grant is what a tenant had when its keys were published. It points at the zones themselves, so a request that
// outlives its tenant cannot reach a successor's zone of the same name.
type grant struct {
	pool    string
	tenant  *tenant
	account *account
	policy  *feed.Tenant
	zones   map[dnsname.Name]*held
}

// regrant makes a tenant's keys anew from its record and zones, and forgets a tenant that has neither.
func (p *pool) regrant(t *tenant) {
	for _, k := range t.keys {
		namesakes, _ := p.keys.Get(k.spec.Name)
		if rest := slices.DeleteFunc(slices.Clone(namesakes), func(o *Key) bool { return o == k }); len(rest) > 0 {
			p.keys.Set(k.spec.Name, rest)
		} else {
			p.keys.Delete(k.spec.Name)
		}
	}
	t.keys = nil

	orphans := len(t.zones)
	if t.record != nil {
		g := &grant{pool: p.name, tenant: t, account: t.account.Load(), policy: &t.record.Tenant, zones: map[dnsname.Name]*held{}}
		g.account.setUpdateRate(t.record.MaxUpdateRate)
		for name, h := range t.zones {
			i := slices.IndexFunc(t.record.Zones, func(z feed.Zone) bool { return z.Name == name })
			if i >= 0 && t.record.Listed {
				orphans--
			}
			// After a crash or a failed write, the store and the feed can speak of two lives of one zone.
			if i < 0 || t.record.Zones[i].CreatedAt.Equal(h.info.GrantedAt) {
				g.zones[name] = h
			}
		}
		for _, spec := range t.record.Keys {
			k := &Key{spec: spec, grant: g}
			namesakes, _ := p.keys.Get(spec.Name)
			p.keys.Set(spec.Name, append([]*Key{k}, namesakes...))
			t.keys = append(t.keys, k)
		}
	} else if len(t.zones) == 0 {
		delete(p.tenants, t.id)
	}
	p.orphans += orphans - t.orphans
	t.orphans = orphans
}

// Admit checks a request's signature, which may be nil. It returns the key if the request may go on as that key's, and
// the signer for the reply. Where newer news might change the answer it first waits for an early poll, so that a secret
// or a zone works the moment it is issued.
func (a *Authority) Admit(m *wire.Message, sig *tsig.Signature, source netip.Addr) (*Key, *tsig.Signer) {
	if sig == nil {
		// Clients find their zone by asking for its SOA. Other unsigned questions are not worth a poll.
		if m.Type == dns.TypeSOA && wire.Opcode(m.Raw) == dns.OpcodeQuery && a.Find(m.Name, nil) == nil {
			a.pollEarly()
		}
		return nil, nil
	}
	v := a.authenticate(sig)
	if v.worthAPoll(a, m) && a.pollEarly() {
		v = a.authenticate(sig)
	}
	if v.refused != nil {
		a.noteUnproven(m, v.key, journal.Origin{Time: a.Now(), Cause: journal.Update, Source: source}, v.refused)
		return nil, v.signer
	}
	return v.key, v.signer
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
	spec, secret := &k.spec, k.spec.Secret
	switch {
	case !spec.ExpiresAt.IsZero() && !now.Before(spec.ExpiresAt):
		return verdict{k, sig.BadKey(), refusal.BadKey.Because("the key expired at %s: get a new one, and renew its lease in time",
			spec.ExpiresAt.Format(time.RFC3339))}
	case spec.Algorithm != sig.Algorithm || !tsig.Supported(sig.Algorithm):
		return verdict{k, sig.BadKey(), refusal.BadAlgorithm.Because("wrong algorithm %s: set the client to %s",
			algorithmName(sig.Algorithm), algorithmName(spec.Algorithm))}
	case sig.MadeWith(secret):
	case len(spec.PreviousSecret) > 0 && now.Before(spec.PreviousExpiresAt) && sig.MadeWith(spec.PreviousSecret):
		secret = spec.PreviousSecret
	default:
		return verdict{k, sig.BadSignature(),
			refusal.BadSignature.Because("wrong secret, or one that was rotated out: read the key from OpenBao again")}
	}
	if skew, ok := sig.Skew(now); !ok {
		return verdict{k, sig.BadTime(secret),
			refusal.BadTime.Because("the client's clock is %+d s from the server's: set both by NTP", skew)}
	}
	return verdict{k, sig.Accept(secret), nil}
}

func algorithmName(n dnsname.Name) string { return strings.TrimSuffix(n.String(), ".") }

func (v verdict) worthAPoll(a *Authority, m *wire.Message) bool {
	switch {
	case v.refused != nil:
		return v.refused.Rule != refusal.BadTime
	case wire.Opcode(m.Raw) == dns.OpcodeUpdate || m.Type == dns.TypeAXFR || m.Type == dns.TypeIXFR:
		return v.key.grant.zones[m.Name] == nil
	default:
		return a.Find(m.Name, v.key) == nil
	}
}

// own returns the tenant's zone of that name. The refusal is the same whether or not the zone is served.
func (k *Key) own(name dnsname.Name) (*held, *refusal.Refusal) {
	if h := k.grant.zones[name]; h != nil {
		return h, nil
	}
	return nil, foreign(name, k)
}

func foreign(name dnsname.Name, k *Key) *refusal.Refusal {
	return refusal.ForeignZone.Because("%s is not a zone of key %s: use one of the key's zones, such as %s",
		name, k.spec.Name, k.grant.tenant.id)
}

// Transfer returns the zone for a full transfer, if key may have it. key may be nil.
// The caller must call release when it has sent the zone.
func (a *Authority) Transfer(name dnsname.Name, key *Key) (z *zone.Zone, release func(), no *refusal.Refusal) {
	if key == nil {
		return nil, nil, refusal.Unsigned.Because("sign the transfer with a key of the zone's tenant")
	}
	h, no := key.own(name)
	if no != nil {
		return nil, nil, no
	}
	if !key.spec.Transfer {
		return nil, nil, refusal.Transfer.Because("key %s may not transfer zones: use one with transfer=true", key.spec.Name)
	}
	release, no = a.beginTransfer(key)
	return h.data.Load(), release, no
}
