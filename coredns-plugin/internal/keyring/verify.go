package keyring

import (
	"crypto/hmac"
	"crypto/sha256"
	"iter"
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
	for k := range r.named(sig.Key) {
		v := k.verify(sig, now)
		if v.Refusal == nil || v.Refusal.Rule == refusal.BadTime {
			return v
		}
		if closest.Key == nil || v.Refusal.Rule == refusal.BadSignature {
			closest = v
		}
	}
	if closest.Key != nil {
		return closest
	}
	return Verdict{nil, sig.BadKey(), refusal.BadKey.Because("key %s is unknown, revoked or expired: check key_name", sig.Key)}
}

// verify follows RFC 8945 §5.2: the key, then the MAC, then the time.
func (k *Key) verify(sig *tsig.Signature, now time.Time) Verdict {
	if refused := k.checkExpiry(now); refused != nil {
		return Verdict{k, sig.BadKey(), refused}
	}
	if k.spec.Algorithm != sig.Algorithm || !tsig.Supported(sig.Algorithm) {
		return Verdict{k, sig.BadKey(), refusal.BadAlgorithm.Because("wrong algorithm %s: set the client to %s",
			algorithmName(sig.Algorithm), algorithmName(k.spec.Algorithm))}
	}
	secret, refused := k.findSecret(sig.MadeWith, now)
	if refused != nil {
		return Verdict{k, sig.BadSignature(), refused}
	}
	if skew, ok := sig.Skew(now); !ok {
		return Verdict{k, sig.BadTime(secret),
			refusal.BadTime.Because("the client's clock is %+d s from the server's: set both by NTP", skew)}
	}
	return Verdict{k, sig.Accept(secret), nil}
}

// VerifySecret is Verify for a client that shows the secret itself. Its verdict has no Signer.
func (r *Ring) VerifySecret(name dnsname.Name, secret []byte, now time.Time) Verdict {
	// Digests have one length, so the time taken does not tell the secret's.
	shown := sha256.Sum256(secret)
	isShown := func(ours []byte) bool {
		digest := sha256.Sum256(ours)
		return hmac.Equal(digest[:], shown[:])
	}
	// The text leaves out the name, where a client that has mixed up its settings puts the secret.
	closest := Verdict{Refusal: refusal.BadKey.Because("the key of an HTTP request is unknown, revoked or expired: check key_name")}
	for k := range r.named(name) {
		refused := k.checkExpiry(now)
		if refused == nil {
			_, refused = k.findSecret(isShown, now)
		}
		if refused == nil {
			return Verdict{Key: k}
		}
		if closest.Key == nil || refused.Rule == refusal.BadSignature {
			closest = Verdict{Key: k, Refusal: refused}
		}
	}
	return closest
}

// named yields the served pools' keys of a name, each with its grant.
func (r *Ring) named(name dnsname.Name) iter.Seq[*Key] {
	return func(yield func(*Key) bool) {
		for _, p := range *r.served.Load() {
			current := p.current.Load()
			namesakes, _ := current.byName.Get(name)
			for _, stored := range namesakes {
				if k := current.withGrant(stored); k != nil && !yield(k) {
					return
				}
			}
		}
	}
}

// checkExpiry goes by this server's clock, and needs no word from OpenBao. So does findSecret.
func (k *Key) checkExpiry(now time.Time) *refusal.Refusal {
	if k.spec.ExpiresAt.IsZero() || now.Before(k.spec.ExpiresAt) {
		return nil
	}
	return refusal.BadKey.Because("the key expired at %s: get a new one, and renew its lease in time",
		k.spec.ExpiresAt.Format(time.RFC3339))
}

// findSecret returns the secret that the client has used, if that one is in force.
func (k *Key) findSecret(used func(secret []byte) bool, now time.Time) ([]byte, *refusal.Refusal) {
	spec, secret, revived := k.spec, k.spec.Secret, k.revived
	switch {
	case used(secret):
	case len(spec.PreviousSecret) > 0 && now.Before(spec.PreviousExpiresAt) && used(spec.PreviousSecret):
		secret, revived = spec.PreviousSecret, k.previousRevived
	default:
		return nil, refusal.BadSignature.Because("wrong secret, or one that was rotated out: read the key from OpenBao again")
	}
	if revived != nil && !now.Before(revived.WorksUntil) {
		return nil, refusal.BadSignature.Because("this secret was revoked, and is in OpenBao again only " +
			"because that was restored from a snapshot: rotate the key, or have the operator import the secret anew")
	}
	return secret, nil
}

func algorithmName(n dnsname.Name) string { return strings.TrimSuffix(n.String(), ".") }
