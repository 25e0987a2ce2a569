package intake

import (
	"crypto/rand"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// A signed update takes effect at most once. Whatever decides it also stores a receipt, in the same commit, and a later
// copy of the message is answered from that. SERVFAIL and the limits on rate and queue decide nothing, and leave none.

// maxEarly is how far ahead a client's clock may be for its message, which gets BADTIME, to be kept from working later.
// It covers a clock that is set to the wrong time zone.
const maxEarly = 24 * time.Hour

// unsignedLife is how long the receipt of an update that came by HTTP is kept. It is a signature's usual fudge.
const unsignedLife = 5 * time.Minute

// messageID needs a signature whose MAC has been verified, or a request that came by HTTP. Each of those is a new message.
// It gets a receipt all the same, since that commit is what tells a server on etcd that it decided on the newest records.
func (in *Intake) messageID(r *dnsrequest.Request) (id store.MessageID) {
	if r.Signature == nil {
		id.Expires = in.Now().Add(unsignedLife).Unix()
		rand.Read(id.MAC[:])
		return id
	}
	id.Expires, id.MAC = r.Signature.Identity()
	return id
}

func expiry(id store.MessageID) time.Time { return time.Unix(id.Expires, 0) }

func refusedReceipt(id store.MessageID, refused *refusal.Refusal) store.Receipt {
	return store.Receipt{MessageID: id, Rcode: uint8(refused.Rule.Rcode)}
}

// answerRepeat gives the first answer again if that is still true, and otherwise REFUSED.
func (u *submission) answerRepeat(b *commit.Batch, first store.Receipt, now time.Time) *refusal.Refusal {
	if first.Rcode != dns.RcodeSuccess {
		_, refused := u.plan(b, u.changes, now)
		if refused != nil && refused.Rule.Rcode == int(first.Rcode) {
			return refused
		}
		return refusal.Replay.Because("this message was answered with %s before, and is not tried again: sign it anew",
			dns.RcodeToString[int(first.Rcode)])
	}
	edits, refused := u.plan(b, u.changes.Again(), now)
	if refused == nil && !edits[0].SerialMoved() && u.changes.Effect(b.Current(u.zone)) == first.Effect {
		return nil
	}
	return refusal.Replay.Because("this message was carried out before, and its records have changed since: sign it anew to repeat it")
}

// refuseWithReceipt refuses an update that could be allowed later or from elsewhere, and so needs a receipt.
func (in *Intake) refuseWithReceipt(id store.MessageID, key *keyring.Key, why *refusal.Refusal, done func(*refusal.Refusal)) {
	if tooMany := key.Account().Usage.CountStray(in.Now(), expiry(id), why); tooMany != nil {
		done(tooMany)
		return
	}
	decide := func(b *commit.Batch, _ time.Time) ([]commit.Edit, *refusal.Refusal) {
		_, repeated, storeFault := in.Committer.Receipt(b, id)
		if storeFault != nil {
			return nil, storeFault
		}
		if !repeated {
			b.AddReceipt(refusedReceipt(id, why))
		}
		return nil, why
	}
	in.Committer.Submit(&commit.Job{Tenant: key.Tenant(), Origin: journal.Origin{Cause: journal.Update}, Decide: decide, Done: done})
}

// storeReceiptIfEarly keeps an update that got BADTIME for a time in the future from taking effect when that time comes.
func (in *Intake) storeReceiptIfEarly(r *dnsrequest.Request, v keyring.Verdict) {
	if v.Refusal.Rule != refusal.BadTime || v.Key.IsPeer() || wire.Opcode(r.Message.Raw) != dns.OpcodeUpdate {
		return
	}
	ahead, _ := r.Signature.Skew(in.Now())
	if ahead <= 0 || ahead > int64(maxEarly.Seconds()) {
		return
	}
	stored := make(chan struct{})
	in.refuseWithReceipt(in.messageID(r), v.Key, v.Refusal, func(*refusal.Refusal) { close(stored) }) // The answer is BADTIME either way.
	<-stored
}
