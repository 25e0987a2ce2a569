package peers

import (
	"net/netip"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Transfer is the permission to send one version of a zone. It holds no lock. The caller must call End.
type Transfer struct {
	Zone *zone.Zone

	peers   *Peers
	id      store.ID
	key     *keyring.Key
	asOf    time.Time
	release func()
}

// BeginTransfer refuses an asker who may not have the zone.
func (ps *Peers) BeginTransfer(name dnsname.Name, by views.Asker) (*Transfer, *refusal.Refusal) {
	if by.Key == nil {
		return nil, refusal.Unsigned.Because("sign the transfer with a key of the zone's tenant, or of a peer")
	}
	if refused := ps.Views.CheckPool(by.Key.Tenant().Pool); refused != nil {
		return nil, refused
	}
	t, refused := ps.authorize(name, by.Key, by.Source)
	if refused != nil {
		ps.recordRefused(name, by, refused)
	}
	return t, refused
}

// CheckAddress refuses a secondary's query from another address than its own, and records that. Other askers pass.
func (ps *Peers) CheckAddress(name dnsname.Name, by views.Asker) *refusal.Refusal {
	if by.Key == nil {
		return nil
	}
	refused := by.Key.CheckPeerAddress(by.Source)
	if refused != nil {
		ps.recordRefused(name, by, refused)
	}
	return refused
}

func (ps *Peers) recordRefused(name dnsname.Name, by views.Asker, refused *refusal.Refusal) {
	origin := journal.Origin{Time: ps.Now(), Cause: journal.Update, Key: by.Key.Name(), Source: by.Source}
	ps.History.Signed(&by.Key.Account().Recent, history.NewEvent(name, origin, history.Refused, refused))
}

func (ps *Peers) authorize(name dnsname.Name, key *keyring.Key, source netip.Addr) (*Transfer, *refusal.Refusal) {
	asOf := time.Now()
	if refused := key.CheckPeerAddress(source); refused != nil {
		return nil, refused
	}
	z, refused := key.Zone(name)
	if refused != nil {
		return nil, refused
	}
	if !key.MayTransfer() {
		return nil, refusal.Transfer.Because("key %s may not transfer zones: use one with transfer=true", key.Name())
	}
	release, refused := ps.Reads.Begin(&key.Account().Usage, key.OfPool())
	if refused != nil {
		return nil, refused
	}
	return &Transfer{Zone: z.Records(), peers: ps, id: z.ID, key: key, asOf: asOf, release: release}, nil
}

// Since returns the changes from an earlier serial to t.Zone, oldest first. It returns none where the whole zone must be sent.
func (t *Transfer) Since(serial uint32) (changes []journal.Entry) {
	wanted := t.Zone.Head().Serial()
	read := 0
	defer func() { t.Pace(read) }()
	for e, err := range t.peers.Store.Journal(t.id, t.Zone.Apex()) {
		read += e.Size()
		switch {
		case err != nil:
			t.peers.Log.Errorf("reading the journal of %s: %v", t.Zone.Apex(), err)
			return nil
		case len(changes) == 0 && zone.SerialAfter(e.To, wanted):
			continue // This was stored after the transfer began.
		case e.To != wanted || e.NeedsWholeZone():
			return nil
		}
		changes = append(changes, e)
		wanted = e.From
		if wanted == serial {
			slices.Reverse(changes)
			return changes
		}
	}
	return nil
}

// Pace is called for each part of the transfer, with its size. A tenant's transfer pauses here, to keep to the tenant's
// rate and to let updates go first. That of a pool's peer does not: it is the operator's, and serves all tenants.
func (t *Transfer) Pace(bytes int) {
	if !t.key.OfPool() {
		t.peers.Reads.Pace(&t.key.Account().Usage, bytes)
	}
}

// End finishes the transfer. current says whether the client now has t.Zone.
func (t *Transfer) End(current bool) {
	t.release()
	if !current || !t.key.IsPeer() {
		return
	}
	t.peers.mu.Lock()
	p := t.peers.find(t.key.Tenant(), t.key.Name(), t.key.Peer)
	t.peers.mu.Unlock()
	if p != nil {
		p.Fetched(t.Zone.Apex(), t.Zone.Head().Serial(), t.asOf)
	}
}
