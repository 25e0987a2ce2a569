package tenancy

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Where the registry's records are.
const (
	Prefix       = "site/"
	KeysPrefix   = Prefix + "keys/"  // <tenant>.<key> and <tenant>.<peer>.peer; one folder, so that loading takes one listing
	PeersPrefix  = Prefix + "peers/" // The pools' peers, by the names of their keys.
	configKey    = Prefix + "config"
	epochsPrefix = Prefix + "epochs/"  // <ID>
	poolsPrefix  = Prefix + "pools/"   // <pool>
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
	CreatedSeq uint64 `json:"created_seq,omitempty"`

	Tenant *site.Tenant   `json:"tenant,omitempty"`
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
	pools   map[string]record
	tenants map[string]record
	keys    map[string]map[string]site.Key   // By tenant name, then key name. A key of an earlier namesake is inert.
	roles   map[string]map[string]*site.Role // Likewise.
	peers   map[string]map[string]site.Peer  // Likewise, each name with peerSuffix.

	poolPeers   map[string]record // By key in storage, with the notices.
	peersInPool relation[string]

	byID     relation[site.TenantID]
	owners   relation[hostname.Name] // The tenant that has each zone.
	beneath  relation[hostname.Name] // The tenants that have a zone at or below each name.
	inPool   relation[string]
	byEntity relation[string]
	byGroup  relation[string]

	roleByEntity relation[string] // The roles, as <tenant>.<role>, that list each entity.
	roleByGroup  relation[string]

	byKeyName  relation[string] // The keys, as <tenant>.<key>, that have each TSIG name. All but one are inert.
	tombstones relation[string] // For each tenant name, the deleted keys that still have a record.
}

func newState() *state {
	return &state{
		pools: map[string]record{}, tenants: map[string]record{}, keys: map[string]map[string]site.Key{},
		owners: relation[hostname.Name]{}, beneath: relation[hostname.Name]{},
		inPool: relation[string]{}, byEntity: relation[string]{}, byGroup: relation[string]{},
		byKeyName: relation[string]{}, tombstones: relation[string]{}, byID: relation[site.TenantID]{},
		roles: map[string]map[string]*site.Role{}, roleByEntity: relation[string]{}, roleByGroup: relation[string]{},
		peers: map[string]map[string]site.Peer{}, poolPeers: map[string]record{}, peersInPool: relation[string]{},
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
	switch folder, name := w.key[:slash], w.key[slash:]; {
	case w.key == configKey:
		s.config = r.Config
	case folder == epochsPrefix && w.record != nil:
		s.history.AddEpoch(name, r.Seq)
	case folder == poolsPrefix && r.Pool == nil:
		delete(s.pools, name)
	case folder == poolsPrefix:
		s.pools[name] = r
	case folder == tenantPrefix:
		s.index(s.tenants[name].Tenant, false)
		s.tenants[name] = r
		s.index(r.Tenant, true)
		s.history.AddChange(feedlog.Change{Subject: name, Seq: r.Seq, At: r.At})
	case folder == rolesPrefix:
		s.applyRole(name, r.Role)
	case folder == PeersPrefix:
		s.applyPoolPeer(w.key, r)
	case folder == KeysPrefix:
		tenant, key, _ := strings.Cut(name, ".")
		s.byKeyName.set(name, false, s.keys[tenant][key].KeyName)
		s.tombstones.set(key, w.record != nil && r.Key == nil && r.Peer == nil, tenant)
		s.history.AddChange(feedlog.Change{Subject: tenant, Seq: r.Seq, At: r.At})
		s.applyPeer(tenant, key, r.Peer)
		if r.Key == nil {
			delete(s.keys[tenant], key)
			return
		}
		if s.keys[tenant] == nil {
			s.keys[tenant] = map[string]site.Key{}
		}
		s.keys[tenant][key] = *r.Key
		s.byKeyName.set(name, true, r.Key.KeyName)
	}
}

func (s *state) index(tenant *site.Tenant, present bool) {
	if tenant == nil {
		return
	}
	for _, zone := range tenant.Zones() {
		s.owners.set(tenant.Name, present, zone)
		s.beneath.set(tenant.Name, present, slices.Collect(zone.Lineage())...)
	}
	s.byID.set(tenant.Name, present, tenant.ID)
	s.inPool.set(tenant.Name, present, tenant.Pools...)
	s.byEntity.set(tenant.Name, present, tenant.EntityIDs...)
	s.byGroup.set(tenant.Name, present, tenant.GroupIDs...)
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

// keysOf returns the keys of a tenant, by name. tenant may be nil.
func (s *state) keysOf(tenant *site.Tenant) []site.Key {
	if tenant == nil {
		return nil
	}
	var keys []site.Key
	for _, name := range slices.Sorted(maps.Keys(s.keys[tenant.Name])) {
		if key := s.keys[tenant.Name][name]; key.TenantID == tenant.ID {
			keys = append(keys, key)
		}
	}
	return keys
}

// holder returns a tenant, other than except, with a zone that holds name.
func (s *state) holder(name hostname.Name, except string) (string, bool) {
	for zone := range name.Lineage() {
		if tenant, found := s.owners.other(zone, except); found {
			return tenant, true
		}
	}
	return "", false
}

// relation maps a value to the names of the tenants, or keys, that have it. A value that none has is absent.
type relation[K comparable] map[K]map[string]struct{}

func (r relation[K]) set(name string, present bool, values ...K) {
	for _, value := range values {
		switch {
		case !present:
			if delete(r[value], name); len(r[value]) == 0 {
				delete(r, value)
			}
		case r[value] == nil:
			r[value] = map[string]struct{}{name: {}}
		default:
			r[value][name] = struct{}{}
		}
	}
}

// other returns any tenant but except that has the value.
func (r relation[K]) other(value K, except string) (string, bool) {
	for tenant := range r[value] {
		if tenant != except {
			return tenant, true
		}
	}
	return "", false
}
