package tenancy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/signing"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Where the records are.
const (
	Prefix       = "site/"
	KeysPrefix   = Prefix + "keys/"  // <tenant>.<key> and <tenant>.<peer>.peer; one folder, so that loading takes one listing
	PeersPrefix  = Prefix + "peers/" // The pools' peers, by the names of their keys.
	configKey    = Prefix + "config"
	headKey      = Prefix + "head"     // It holds only a sequence number.
	epochsPrefix = Prefix + "epochs/"  // <ID>
	PoolsPrefix  = Prefix + "pools/"   // <pool>
	tenantPrefix = Prefix + "tenants/" // <tenant>
	rolesPrefix  = Prefix + "roles/"   // <tenant>.<role>
)

// record is anything that the registry stores. Its key says which fields are in use. A deleted pool, tenant or key
// keeps its record, with Pool, Tenant or Key nil, so that the highest sequence number never falls.
type record struct {
	Seq uint64    `json:"seq"`
	At  time.Time `json:"at"`

	Config *site.Config `json:"config,omitempty"`

	Pool *site.Pool `json:"pool,omitempty"`
	// CreatedSeq is the head of the history just before the pool was made.
	CreatedSeq uint64          `json:"created_seq,omitempty"`
	Keyring    signing.Keyring `json:"keyring,omitzero"`

	Tenant *site.Tenant `json:"tenant,omitempty"`
	// Ledger is a tenant's, or that of a pool's site zones.
	Ledger feedlog.Ledger `json:"ledger,omitzero"`

	Key *site.Key `json:"key,omitempty"`

	Peer *site.Peer `json:"peer,omitempty"`
	// Life is for a pool's peer, and stays after it as the feed's notice.
	Life peerLife `json:"life,omitzero"`

	// A role is not in the feed, so its record has no sequence number, and can go without a trace.
	Role *site.Role `json:"role,omitempty"`
}

// peerLife is when a pool's peer was made, and when one of its name was last deleted.
type peerLife struct {
	CreatedAt time.Time `json:"created_at,omitzero"`
	DeletedAt time.Time `json:"deleted_at,omitzero"`
}

// write is a record and its key. A nil record is one that is not, or no longer, in storage.
type write struct {
	key    string
	record *record
}

// state is the stored records and the indexes over them. Records do not change once they are in it.
type state struct {
	history feedlog.History
	config  *site.Config
	tenants *tenantTable
	keys    *keyTable
	roles   *roleTable

	pools       map[string]record
	poolPeers   map[string]record // By key in storage, with the notices of deletions.
	peersInPool relation[string]
}

func newState() *state {
	tenants := newTenantTable()
	return &state{
		tenants: tenants, keys: newKeyTable(tenants), roles: newRoleTable(tenants),
		pools: map[string]record{}, poolPeers: map[string]record{}, peersInPool: relation[string]{},
	}
}

// apply brings the state in line with one stored record. Applying it again changes nothing.
func (s *state) apply(w write) {
	var r record
	if w.record != nil {
		r = *w.record
	}
	s.history.Advance(r.Seq, r.At)
	slash := strings.LastIndex(w.key, "/") + 1
	folder, name := w.key[:slash], w.key[slash:]
	switch {
	case w.key == configKey:
		s.config = r.Config
	case folder == epochsPrefix && w.record != nil:
		s.history.AddEpoch(name, r.Seq)
	case folder == PoolsPrefix:
		s.applyPool(name, r)
	case folder == tenantPrefix:
		s.applyTenant(name, r)
	case folder == rolesPrefix:
		s.roles.apply(name, r.Role)
	case folder == PeersPrefix:
		s.applyPoolPeer(w.key, r)
	case folder == KeysPrefix:
		tenant, key, _ := strings.Cut(name, ".")
		s.applyKey(tenant, key, w.record)
	}
}

func (s *state) applyPool(name string, r record) {
	s.pools[name] = r
	if r.Pool == nil {
		delete(s.pools, name)
	}
	s.applySiteOwner(name, r)
}

func (s *state) applyTenant(name string, r record) {
	old := s.tenants.get(name)
	s.tenants.apply(name, r)
	log := s.history.AddTenantChange(name, r.Seq, r.At)
	log.EntryChanged(r.Seq)
	if old == nil || r.Tenant == nil || old.ID != r.Tenant.ID || !slices.Equal(old.Pools, r.Tenant.Pools) {
		s.history.AddPlacement(name, r.Seq)
	}
}

// applyKey takes in a key, a tenant's peer or a tombstone. r is nil for a record that is not in storage.
func (s *state) applyKey(tenant, name string, r *record) {
	old, existed := s.keys.byTenant[tenant][name]
	s.keys.apply(tenant, name, r)
	key, exists := s.keys.byTenant[tenant][name]

	stored := cmp.Or(r, &record{})
	log := s.history.AddTenantChange(tenant, stored.Seq, stored.At)
	if strings.HasSuffix(name, peerSuffix) {
		log.EntryChanged(stored.Seq)
		return
	}
	if existed && (key.KeyName != old.KeyName || key.Pool != old.Pool) {
		// A key that is erased has no number. It went with the tombstone before it, which the head has reached.
		log.KeyRemoved(name, old, cmp.Or(stored.Seq, s.history.Head()))
	}
	if exists {
		log.KeyChanged(name, stored.Seq)
	}
}

func (s *state) requireConfig() (site.Config, error) {
	if s.config == nil {
		return site.Config{}, refusal.Invalid("the engine has no settings yet: the operator must write domain to config first")
	}
	return *s.config, nil
}

// pool returns a pool that exists, with its defaults filled in.
func (s *state) pool(name string) site.Pool {
	return s.pools[name].Pool.WithDefaults(s.config.Domain)
}
