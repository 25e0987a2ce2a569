package api

import "context"

// TenantClient acts for one tenant. [Client.Self], [Client.As] and [Client.Tenant] return one, without a request.
// A workload may use only Get, Creds, Sign, Certificate, Hold, Revoke, RevokeName and NewACMEBinding.
type TenantClient struct{ root, sign endpoint }

// Path returns the tenant's path in OpenBao.
func (t TenantClient) Path() string { return t.root.path }

// Get reads as much of the tenant as the caller may know.
func (t TenantClient) Get(ctx context.Context) (Tenant, error) { return get[Tenant](ctx, t.root, nil) }

// Zones returns the tenant's further zones. Its own zone and its reverse zones are not among them.
func (t TenantClient) Zones() Collection[Zone, ZoneRequest] {
	return Collection[Zone, ZoneRequest]{t.root.below("zones")}
}

// Roles returns the tenant's roles. Only the operator may write or delete one.
func (t TenantClient) Roles() Collection[Role, RoleRequest] {
	return Collection[Role, RoleRequest]{t.root.below("roles")}
}

// Peers returns the secondaries that get the tenant's zones.
func (t TenantClient) Peers() Peers { return peersAt(t.root) }

// Tenant is the owner of some zones and networks. A workload is not told the members, the limits or the notes.
type Tenant struct {
	Name string `json:"name"`
	// Zone is the tenant's own zone.
	Zone  string `json:"zone"`
	Index Index  `json:"index"`
	// Subnet is the prefix that Index stands for, and Networks is the further prefixes.
	Subnet       string   `json:"subnet"`
	Networks     []string `json:"networks"`
	ReverseZones []string `json:"reverse_zones"`
	FurtherZones []string `json:"further_zones"`
	// AllowedZones is the names outside the domain at or below which it may make further zones.
	AllowedZones   []string          `json:"allowed_zones"`
	Pools          []string          `json:"pools"`
	PoolAttributes map[string]string `json:"pool_attributes"`
	// EntityIDs and GroupIDs are its administrators.
	EntityIDs       []string `json:"entity_ids"`
	GroupIDs        []string `json:"group_ids"`
	AllowUpdateFrom []string `json:"allow_update_from"`
	AutoPTR         bool     `json:"auto_ptr"`
	// Suspended stops its keys, creds, signing and ACME. SuspendedAt is zero unless it is set.
	Suspended   bool `json:"suspended"`
	SuspendedAt Time `json:"suspended_at"`

	// These widen what its certificates may hold.
	AllowSubdomains bool `json:"allow_subdomains"`
	AllowWildcards  bool `json:"allow_wildcards"`
	AllowApex       bool `json:"allow_apex"`
	AllowIPSANs     bool `json:"allow_ip_sans"`
	// AllowClientCerts lets it sign with UsageClient.
	AllowClientCerts bool `json:"allow_client_certs"`

	// For each limit, 0 means none.
	MaxRecords    int `json:"max_records"`
	MaxBytes      int `json:"max_bytes"`
	MaxUpdateRate int `json:"max_update_rate"`
	MaxKeys       int `json:"max_keys"`
	MaxZones      int `json:"max_zones"`
	MaxCerts      int `json:"max_certs"`

	Metadata map[string]string `json:"metadata"`

	// Roles is the caller's own roles, by name. It and View are empty unless the caller is a workload.
	Roles map[string]RoleScope `json:"roles"`
	View  View                 `json:"view"`
}

// View is where a workload's key from Creds would work.
type View struct {
	Server    string   `json:"server"`
	Addresses []string `json:"addresses"`
	Zones     []string `json:"zones"`
	// Primary is the name in the view's SOA records, or empty if another of the tenant's views has it too.
	Primary string `json:"primary"`
}

// TenantRequest makes or changes a [Tenant]. No field is required.
type TenantRequest struct {
	Index            *Index            `json:"index,omitzero"`
	Networks         []string          `json:"networks,omitzero"`
	AllowedZones     []string          `json:"allowed_zones,omitzero"`
	Pools            []string          `json:"pools,omitzero"`
	PoolAttributes   map[string]string `json:"pool_attributes,omitzero"`
	EntityIDs        IDs               `json:"entity_ids,omitzero"`
	GroupIDs         IDs               `json:"group_ids,omitzero"`
	AllowUpdateFrom  []string          `json:"allow_update_from,omitzero"`
	AutoPTR          *bool             `json:"auto_ptr,omitzero"`
	Suspended        *bool             `json:"suspended,omitzero"`
	AllowSubdomains  *bool             `json:"allow_subdomains,omitzero"`
	AllowWildcards   *bool             `json:"allow_wildcards,omitzero"`
	AllowApex        *bool             `json:"allow_apex,omitzero"`
	AllowIPSANs      *bool             `json:"allow_ip_sans,omitzero"`
	AllowClientCerts *bool             `json:"allow_client_certs,omitzero"`
	MaxRecords       *int              `json:"max_records,omitzero"`
	MaxBytes         *int              `json:"max_bytes,omitzero"`
	MaxUpdateRate    *int              `json:"max_update_rate,omitzero"`
	MaxKeys          *int              `json:"max_keys,omitzero"`
	MaxZones         *int              `json:"max_zones,omitzero"`
	MaxCerts         *int              `json:"max_certs,omitzero"`
	Metadata         map[string]string `json:"metadata,omitzero"`
	// Force allows a write that takes a zone away or leaves a pool. The records there are deleted.
	Force bool `json:"force,omitzero"`
}

// Zone is a further zone of a tenant.
type Zone struct {
	Name        string            `json:"name"`
	Pools       []string          `json:"pools"`
	Description string            `json:"description"`
	Metadata    map[string]string `json:"metadata"`
}

// ZoneRequest makes or changes a [Zone]. No field is required.
type ZoneRequest struct {
	// Pools is those of the tenant's pools that serve it. While it is empty, the zone follows its tenant.
	Pools       []string          `json:"pools,omitzero"`
	Description *string           `json:"description,omitzero"`
	Metadata    map[string]string `json:"metadata,omitzero"`
	// Force allows a write that takes the zone out of a pool. Its records there are deleted.
	Force bool `json:"force,omitzero"`
}

// Role gives workloads a share of a tenant.
type Role struct {
	Name      string   `json:"name"`
	EntityIDs []string `json:"entity_ids"`
	GroupIDs  []string `json:"group_ids"`
	RoleScope
}

// RoleScope is what a role covers: patterns of names, and record types. No types means all.
type RoleScope struct {
	Names []string `json:"names"`
	Types []string `json:"types"`
}

// RoleRequest makes or changes a [Role]. A new one needs Names.
type RoleRequest struct {
	EntityIDs IDs      `json:"entity_ids,omitzero"`
	GroupIDs  IDs      `json:"group_ids,omitzero"`
	Names     []string `json:"names,omitzero"`
	Types     []string `json:"types,omitzero"`
}
