package authority

import (
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// A signed update takes effect at most once. Whatever decides it also stores a receipt, in the same commit, and a later
// copy of the message is answered from that. SERVFAIL and the limits on rate and queue decide nothing, and leave none.

// maxEarly is how far ahead a client's clock may be for its message, which gets BADTIME, to be kept from working later.
// It covers a clock that is set to the wrong time zone.
const maxEarly = 24 * time.Hour

// messageID needs a message whose signature has been verified.
func messageID(m *wire.Message) (id store.MessageID) {
	sig, _ := tsig.Find(m)
	id.Expires, id.MAC = sig.Identity()
	return id
}

// receipt looks in the batch, and then in the store. It needs a.write.
func (a *Authority) receipt(b *batch, id store.MessageID) (r store.Receipt, found bool, no *refusal.Refusal) {
	if i, ok := b.receiptIndex[id]; ok {
		return b.receipts[i], true, nil
	}
	r, found, err := a.Store.Receipt(id)
	if err != nil {
		a.noteStore(err)
		return r, false, refusal.Store.Because("the server cannot read its store: try again, and tell the operator")
	}
	return r, found, nil
}

func (b *batch) addReceipt(id store.MessageID, no *refusal.Refusal, effect uint32) {
	r := store.Receipt{MessageID: id, Effect: effect}
	if no != nil {
		r.Rcode = uint8(no.Rule.Rcode)
	}
	if b.receiptIndex == nil {
		b.receiptIndex = map[store.MessageID]int{}
	}
	b.receiptIndex[id] = len(b.receipts)
	b.receipts = append(b.receipts, r)
}

// answerRepeat gives the first answer again if that is still true, and otherwise REFUSED. It needs Authority.write.
func (u *signedUpdate) answerRepeat(b *batch, first store.Receipt, now time.Time) *refusal.Refusal {
	if first.Rcode != dns.RcodeSuccess {
		if _, no := u.plan(b, u.request, now); no != nil && no.Rule.Rcode == int(first.Rcode) {
			return no
		}
		return refusal.Replay.Because("this message was answered with %s before, and is not tried again: sign it anew",
			dns.RcodeToString[int(first.Rcode)])
	}
	steps, no := u.plan(b, u.request.Again(), now)
	if no == nil && !steps[0].Visible() && u.request.Effect(b.current(u.zone)) == first.Effect {
		return nil
	}
	return refusal.Replay.Because("this message was carried out before, and its records have changed since: sign it anew to repeat it")
}

// refuseForGood refuses an update that could be allowed later, or from elsewhere, and so needs a receipt. These do not
// count toward max_update_rate, which a stolen key could otherwise use up from anywhere. They have a limit of their own.
func (a *Authority) refuseForGood(m *wire.Message, key *Key, no *refusal.Refusal, done func(*refusal.Refusal)) {
	if !key.grant.account.strays.AllowN(a.Now(), 1) {
		done(refusal.Rate.Because("over %d updates a second are refused like this one: %s", strayRate, no.Text))
		return
	}
	id := messageID(m)
	run := func(b *batch, _ time.Time) ([]step, *refusal.Refusal) {
		_, repeated, fault := a.receipt(b, id)
		if fault != nil {
			return nil, fault
		}
		if !repeated {
			b.addReceipt(id, no, 0)
		}
		return nil, no
	}
	a.submit(key.grant.tenant, &job{origin: journal.Origin{Cause: journal.Update}, run: run, done: done})
}

// noteEarly keeps an update that got BADTIME for a time in the future from taking effect when that time comes.
func (a *Authority) noteEarly(m *wire.Message, sig *tsig.Signature, v verdict) {
	if v.refused.Rule != refusal.BadTime || v.key.peer != nil || wire.Opcode(m.Raw) != dns.OpcodeUpdate {
		return
	}
	if ahead, _ := sig.Skew(a.Now()); ahead > 0 && ahead <= int64(maxEarly.Seconds()) {
		_ = await(func(done func(*refusal.Refusal)) { a.refuseForGood(m, v.key, v.refused, done) }) // the answer is BADTIME either way
	}
}
