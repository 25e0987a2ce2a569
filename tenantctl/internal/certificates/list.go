package certificates

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Listed is a certificate, and the directories on this machine that hold it.
type Listed struct {
	Serial      string    `json:"serial_number"`
	CA          string    `json:"ca"` // The kind of CA.
	Usage       api.Usage `json:"usage"`
	Names       []string  `json:"names"` // A client has its URI here.
	Addresses   []string  `json:"ip_sans"`
	State       State     `json:"state"`
	Expiration  time.Time `json:"expiration"`
	ReplacedBy  string    `json:"replaced_by,omitempty"`
	Directories []string  `json:"directories"`
	// These say who asked, for a certificate in the engine's inventory.
	RequestedBy string `json:"requested_by,omitempty"`
	EntityID    string `json:"entity_id,omitempty"`
	ACMEAccount string `json:"acme_account,omitempty"`
}

// List returns the tenant's certificates and this machine's from other CAs, by name. A workload gets only this machine's.
// So does any caller with local, which asks no server.
func List(ctx context.Context, s *session.Session, local bool) ([]Listed, error) {
	here, unread := readRecords(s)
	for _, err := range unread {
		s.Progressf("%v", err)
	}
	// A machine with certificates from an ACME CA need not know any OpenBao.
	fromACME := func(r *certstore.Record) bool { return r.Authority.Kind == certstore.KindACME }
	online := !local && (s.Settings.Addr != "" || !slices.ContainsFunc(here, fromACME))

	list := []Listed{}
	var revoked map[string]string
	if online {
		own, err := findEngine(ctx, s)
		if err != nil {
			return nil, err
		}
		if len(own.tenant.Roles) == 0 {
			inventory, err := own.Certificates(ctx)
			if err != nil {
				return nil, err
			}
			list, here = listInventory(inventory, here)
		}
		revoked, err = own.revokedAmong(ctx, here)
		if err != nil {
			return nil, err
		}
	}
	for _, r := range here {
		state, _ := inspect(r) // The state says enough here.
		if revoked[r.Current.Serial] != "" {
			state = StateRevoked
		}
		list = append(list, Listed{
			Serial: r.Current.Serial, CA: r.Authority.Kind, Names: r.Request.Names, Addresses: append([]string{}, r.Request.Addresses...),
			Usage: r.Request.Usage(), State: state, Expiration: r.Current.Expiration, Directories: []string{r.Directory},
		})
	}
	slices.SortStableFunc(list, func(a, b Listed) int {
		return cmp.Or(slices.Compare(a.Names, b.Names), a.Expiration.Compare(b.Expiration))
	})
	return list, nil
}

// listInventory also returns the records of outside CAs that the inventory does not account for.
func listInventory(inventory []api.Certificate, here []*certstore.Record) (list []Listed, rest []*certstore.Record) {
	directories := map[string][]string{} // By serial number.
	for _, r := range here {
		directories[r.Current.Serial] = append(directories[r.Current.Serial], r.Directory)
	}
	list = make([]Listed, len(inventory))
	listed := map[string]bool{}
	for i, c := range inventory {
		listed[c.SerialNumber] = true
		list[i] = Listed{
			Serial: c.SerialNumber, CA: certstore.KindEngine, Names: namesOf(c), Addresses: c.IPSANs, State: State(c.State),
			Expiration: c.Expiration.Time(), ReplacedBy: c.ReplacedBy, Directories: append([]string{}, directories[c.SerialNumber]...),
			Usage: cmp.Or(c.Usage, api.UsageServer), RequestedBy: c.RequestedBy, EntityID: c.EntityID, ACMEAccount: c.ACMEAccount,
		}
	}
	for _, r := range here {
		if r.Authority.Outside() && !listed[r.Current.Serial] {
			rest = append(rest, r)
		}
	}
	return list, rest
}

// revokedAmong returns the reasons for which certificates were revoked, by serial number. It asks the tenant's engine,
// and the built-in PKI mounts beside it.
func (own ownEngine) revokedAmong(ctx context.Context, here []*certstore.Record) (_ map[string]string, err error) {
	reasons := map[string]string{}
	for _, r := range here {
		switch from := r.Authority; {
		case r.Revoked != "":
		case from == own.authority:
			reasons[r.Current.Serial], err = own.issuer.RevocationReason(ctx, r.Current)
		case from.Kind == certstore.KindPKI && from.Address == own.authority.Address && from.Namespace == own.authority.Namespace:
			reasons[r.Current.Serial], err = certissuer.PKI{Client: own.client, Mount: from.Mount}.RevocationReason(ctx, r.Current)
		}
		if err != nil {
			return reasons, err
		}
	}
	return reasons, nil
}
