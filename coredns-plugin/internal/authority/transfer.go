package authority

import (
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Transfer is the leave to send one version of a zone. It holds no lock. The caller must call End.
type Transfer struct {
	Zone *zone.Zone

	authority *Authority
	zone      *held
	peer      *peer
	asOf      time.Time
	release   func()
}

// Transfer begins a transfer, if the asker may have the zone.
func (a *Authority) Transfer(name dnsname.Name, by Asker) (*Transfer, *refusal.Refusal) {
	if by.Key == nil {
		return nil, refusal.Unsigned.Because("sign the transfer with a key of the zone's tenant, or of a peer")
	}
	if no := a.checkServed(by.Key); no != nil {
		return nil, no
	}
	t := &Transfer{authority: a, peer: by.Key.peer, asOf: time.Now()}
	var no *refusal.Refusal
	if t.zone, no = by.transferable(name); no == nil {
		t.release, no = a.beginTransfer(by.Key)
	}
	if no != nil {
		a.noteRefused(name, by, no)
		return nil, no
	}
	t.Zone = t.zone.data.Load()
	return t, nil
}

func (by Asker) transferable(name dnsname.Name) (*held, *refusal.Refusal) {
	if no := by.Key.checkPeer(by.Source); no != nil {
		return nil, no
	}
	h, no := by.Key.own(name)
	if no == nil && by.Key.peer == nil && !by.Key.spec.Transfer {
		return nil, refusal.Transfer.Because("key %s may not transfer zones: use one with transfer=true", by.Key.spec.Name)
	}
	return h, no
}

// Since returns the changes from an earlier serial to t.Zone, oldest first. It returns none where the whole zone must
// be sent: the journal does not reach that far, or holds a change of the SOA, whose old fields it does not keep. Nor does it
// go back across a restore that stepped over lost serials: the client may have the same serial from the lost store.
func (t *Transfer) Since(serial uint32) (changes []journal.Entry) {
	wanted := t.Zone.Head().Serial()
	for e, err := range t.authority.Store.Journal(t.zone.id, t.zone.name) {
		switch {
		case err != nil:
			t.authority.Log.Errorf("reading the journal of %s: %v", t.zone.name, err)
			return nil
		case len(changes) == 0 && zone.SerialAfter(e.To, wanted):
			continue // stored since the transfer began
		case e.To != wanted || e.Cause == journal.Pool:
			return nil
		case e.Cause == journal.Restore && e.To != zone.NextSerial(e.From):
			return nil
		}
		if changes, wanted = append(changes, e), e.From; wanted == serial {
			slices.Reverse(changes)
			return changes
		}
	}
	return nil
}

// End finishes the transfer. current says whether the asker now has t.Zone.
func (t *Transfer) End(current bool) {
	t.release()
	if current && t.peer != nil {
		t.peer.Fetched(t.zone.name, t.Zone.Head().Serial(), t.asOf)
	}
}
