package intake

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/miekg/dns"

	api "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// originOf needs a request with a good signature. It leaves out the person, which takes time to check.
func originOf(r *dnsrequest.Request) journal.Origin {
	origin := journal.Origin{Cause: journal.Update, Key: r.Key.Name(), Source: r.Source}
	if command := r.Message.Option(api.CommandOption); len(command) == 8 {
		origin.Command = binary.BigEndian.Uint64(command)
	}
	return origin
}

// recordSigned tells the log and the key's tenant of a well-signed update that changed nothing.
func (in *Intake) recordSigned(r *dnsrequest.Request, origin journal.Origin, outcome history.Outcome, refused *refusal.Refusal) {
	origin.Time = in.Now()
	in.History.Signed(&r.Key.Account().Recent, history.NewEvent(r.Message.Name, origin, outcome, refused))
}

// recordUnproven tells the log, and the tenant whose key or zone it names, of a request that is unsigned or badly signed.
// named is the key that the signature names, or nil.
func (in *Intake) recordUnproven(r *dnsrequest.Request, named *keyring.Key, refused *refusal.Refusal) {
	origin := journal.Origin{Time: in.Now(), Cause: journal.Update, Source: r.Source}
	var account *keyring.Account
	if named != nil {
		origin.Key = named.Name()
		account = named.Account()
	} else if z := in.Views.Zone(r.Message.Name, views.Asker{Source: r.Source}); z != nil {
		account = in.Keys.Account(z.Tenant.ID)
	}
	var recent *history.Recent
	if account != nil {
		recent = &account.Recent
	}
	in.History.Unproven(recent, history.NewEvent(r.Message.Name, origin, history.Refused, refused))
	if wire.Opcode(r.Message.Raw) == dns.OpcodeUpdate {
		metrics.CountUpdate(refused.Rule)
	}
}

// ReadHistory returns the recent events of a key's tenant, oldest first. name must be one of its zones. key is nil for an
// unsigned query.
func (in *Intake) ReadHistory(name dnsname.Name, key *keyring.Key) ([]history.Event, *refusal.Refusal) {
	view, release, refused := in.openHistory(name, key)
	if refused != nil {
		return nil, refused
	}
	defer release()
	events, err := view.Latest()
	return events, in.historyFault(err)
}

// WriteHistory is ReadHistory for all that is kept, which it writes as data. A refusal can follow some of that.
func (in *Intake) WriteHistory(w io.Writer, name dnsname.Name, r *dnsrequest.Request) *refusal.Refusal {
	view, release, refused := in.openHistory(name, r.Key)
	if refused != nil {
		return refused
	}
	defer release()
	if person := r.Key.Person(r.Message, r.Signature); person != nil {
		view.EntityID = person.EntityID
	}
	return in.historyFault(view.WriteAll(w))
}

// openHistory takes one of the places for a long read, which the caller must release.
func (in *Intake) openHistory(name dnsname.Name, key *keyring.Key) (view history.View, release func(), refused *refusal.Refusal) {
	_, release, refused = in.beginTenantRead(name, key)
	if refused != nil {
		return view, nil, refused
	}
	account := key.Account()
	view = history.View{
		Store: in.Store, Zones: key.Zones(), Deleted: key.DeletedZones(), Recent: &account.Recent,
		Pace:  func(bytes int) { in.Reads.Pace(&account.Usage, bytes) },
		Whole: key.MayTransfer(), Key: key.Name(), Scope: key.Scope(),
	}
	return view, release, nil
}

// beginTenantRead finds a zone of a tenant's key, and takes one of the places for a long read, which the caller must release.
func (in *Intake) beginTenantRead(name dnsname.Name, key *keyring.Key) (z *zoneset.Zone, release func(), refused *refusal.Refusal) {
	if key == nil {
		return nil, nil, refusal.Unsigned.Because("sign the query with a key of the zone's tenant")
	}
	if key.IsPeer() {
		return nil, nil, refusal.Peer.Because("key %s is a secondary's: use a key of the zone's tenant", key.Name())
	}
	if refused := in.Views.CheckPool(key.Tenant().Pool); refused != nil {
		return nil, nil, refused
	}
	z, refused = key.Zone(name)
	if refused != nil {
		return nil, nil, refused
	}
	release, refused = in.Reads.Begin(&key.Account().Usage, false)
	return z, release, refused
}

// historyFault logs a fault of the store, but not a client that has gone.
func (in *Intake) historyFault(err error) *refusal.Refusal {
	if err == nil {
		return nil
	}
	if errors.Is(err, history.ErrUnreadable) {
		in.History.Log.Errorf("%v", err)
	}
	return refusal.Store.Because("the server cannot read its journal: tell the operator")
}
