package keyring

import (
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Verdict is the outcome of checking a signature.
type Verdict struct {
	// Key is the one of the signature's name, if there is one. It has signed the request only if Refusal is nil.
	Key *Key
	// Signer signs the reply, or marks it with the fault.
	Signer  *tsig.Signer
	Refusal *refusal.Refusal
}

// Verify tries every key of the signature's name. If none verifies, the one that came closest gives the reason.
func (r *Ring) Verify(sig *tsig.Signature, now time.Time) Verdict {
	var closest Verdict
	for _, p := range *r.served.Load() {
		current := p.current.Load()
		namesakes, _ := current.byName.Get(sig.Key)
		for _, stored := range namesakes {
			k := current.withGrant(stored)
			if k == nil {
				continue
			}
			v := k.verify(sig, now)
			if v.Refusal == nil || v.Refusal.Rule == refusal.BadTime {
				return v
			}
			if closest.Key == nil || v.Refusal.Rule == refusal.BadSignature {
				closest = v
			}
		}
	}
	if closest.Key != nil {
		return closest
	}
	return Verdict{nil, sig.BadKey(), refusal.BadKey.Because("key %s is unknown, revoked or expired: check key_name", sig.Key)}
}

// verify follows RFC 8945 §5.2: the key, then the MAC, then the time. Keys and old secrets end by this server's clock,
// with no word from OpenBao.
func (k *Key) verify(sig *tsig.Signature, now time.Time) Verdict {
	spec, secret, revived := k.spec, k.spec.Secret, k.revived
	switch {
	case !spec.ExpiresAt.IsZero() && !now.Before(spec.ExpiresAt):
		return Verdict{k, sig.BadKey(), refusal.BadKey.Because("the key expired at %s: get a new one, and renew its lease in time",
			spec.ExpiresAt.Format(time.RFC3339))}
	case spec.Algorithm != sig.Algorithm || !tsig.Supported(sig.Algorithm):
		return Verdict{k, sig.BadKey(), refusal.BadAlgorithm.Because("wrong algorithm %s: set the client to %s",
			algorithmName(sig.Algorithm), algorithmName(spec.Algorithm))}
	case sig.MadeWith(secret):
	case len(spec.PreviousSecret) > 0 && now.Before(spec.PreviousExpiresAt) && sig.MadeWith(spec.PreviousSecret):
		secret, revived = spec.PreviousSecret, k.previousRevived
	default:
		return Verdict{k, sig.BadSignature(),
			refusal.BadSignature.Because("wrong secret, or one that was rotated out: read the key from OpenBao again")}
	}
	if revived != nil && !now.Before(revived.WorksUntil) {
		return Verdict{k, sig.BadSignature(), refusal.BadSignature.Because("this secret was revoked, and is in OpenBao again only " +
			"because that was restored from a snapshot: rotate the key, or have the operator import the secret anew")}
	}
	if skew, ok := sig.Skew(now); !ok {
		return Verdict{k, sig.BadTime(secret),
			refusal.BadTime.Because("the client's clock is %+d s from the server's: set both by NTP", skew)}
	}
	return Verdict{k, sig.Accept(secret), nil}
}

func algorithmName(n dnsname.Name) string { return strings.TrimSuffix(n.String(), ".") }
