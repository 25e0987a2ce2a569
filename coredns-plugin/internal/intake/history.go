package intake

import (
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func originOf(r *dnsrequest.Request) journal.Origin {
	return journal.Origin{Cause: journal.Update, Key: r.Key.Name(), Source: r.Source}
}

// recordSigned tells the log and the key's tenant of a well-signed update that changed nothing.
func (in *Intake) recordSigned(r *dnsrequest.Request, outcome history.Outcome, refused *refusal.Refusal) {
	origin := originOf(r)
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
	if key == nil {
		return nil, refusal.Unsigned.Because("sign the query with a key of the zone's tenant")
	}
	if key.IsPeer() {
		return nil, refusal.Peer.Because("key %s is a secondary's: use a key of the zone's tenant", key.Name())
	}
	if refused := in.Views.CheckPool(key.Tenant().Pool); refused != nil {
		return nil, refused
	}
	if _, refused := key.Zone(name); refused != nil {
		return nil, refused
	}
	release, refused := in.Reads.Begin(key.Account().Usage, false)
	if refused != nil {
		return nil, refused
	}
	defer release()

	bytesRead := 0
	visible := func(e journal.Entry) bool {
		bytesRead += e.Size()
		// A key that may not transfer zones sees only its own events, since the others' would show it the records.
		return key.MayTransfer() || e.Key == key.Name()
	}
	events, err := history.Read(in.Store, key.Zones(), &key.Account().Recent, visible)
	in.Reads.Pace(key.Account().Usage, bytesRead)
	if err != nil {
		in.History.Log.Errorf("%v", err)
		return nil, refusal.Store.Because("the server cannot read its journal: tell the operator")
	}
	return events, nil
}
