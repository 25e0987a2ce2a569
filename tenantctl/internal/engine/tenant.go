package engine

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
)

// Tenant is what the caller may know of its tenant. Zones have no final dot.
type Tenant struct {
	Name            string   `json:"name"`
	Zone            string   `json:"zone"`
	Subnet          string   `json:"subnet"`
	Networks        []string `json:"networks"`
	ReverseZones    []string `json:"reverse_zones"`
	FurtherZones    []string `json:"further_zones"`
	Pools           []string `json:"pools"`
	AutoPTR         bool     `json:"auto_ptr"`
	AllowSubdomains bool     `json:"allow_subdomains"`
	AllowWildcards  bool     `json:"allow_wildcards"`
	AllowApex       bool     `json:"allow_apex"`
	AllowIPSANs     bool     `json:"allow_ip_sans"`
	// Roles is empty unless the caller is a workload.
	Roles map[string]Role `json:"roles"`
	// View is empty unless the caller is a workload.
	View View `json:"view"`
}

// View is where a key from creds would work.
type View struct {
	Server    string   `json:"server"`
	Addresses []string `json:"addresses"`
	Zones     []string `json:"zones"`
	// Primary is the name in the view's SOA records, or empty if another of the tenant's views has it too.
	Primary string `json:"primary"`
}

// Role is a workload's share of its tenant.
type Role struct {
	Names []string `json:"names"`
	Types []string `json:"types"`
}

// Key is a TSIG key and where it works.
type Key struct {
	Name      string   `json:"key_name"`
	Algorithm string   `json:"algorithm"`
	Secret    string   `json:"secret"`
	File      string   `json:"key_file"`
	Zones     []string `json:"zones"`
	Pool      string   `json:"pool"`
	Server    string   `json:"server"`
	Addresses []string `json:"addresses"`
	Transfer  bool     `json:"transfer"`
	Names     []string `json:"names"`
	Types     []string `json:"types"`
	// ExpireRecordsAfter is in seconds.
	ExpireRecordsAfter int `json:"expire_records_after"`
	// ExpiresAt is in RFC 3339, and empty for a key with no lease.
	ExpiresAt string `json:"expires_at"`
}

// Self is the path of the caller's tenant, or of one below it. Where the operator names a tenant, call Tenant first.
func (c *Client) Self(below string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	door := c.door
	switch {
	case door != "":
	case c.settings.Tenant != "":
		door = "as/" + c.settings.Tenant
	default:
		door = "self"
	}
	return strings.TrimSuffix(c.Path(door+"/"+below), "/")
}

// SignPath is where the caller's tenant signs.
func (c *Client) SignPath() string {
	switch self := c.Self(""); self {
	case c.Path("self"):
		return c.Path("sign")
	case c.Path("tenants/" + c.settings.Tenant):
		return c.Path("sign/" + c.settings.Tenant)
	default:
		return self + "/sign"
	}
}

// Tenant reads the caller's tenant once, until Forget. A named tenant that is not the caller's own is tried as the operator.
func (c *Client) Tenant(ctx context.Context) (Tenant, error) {
	c.mu.Lock()
	known := c.tenant
	c.mu.Unlock()
	if known != nil {
		return *known, nil
	}
	tenant, err := Read[Tenant](ctx, c, c.Self(""), nil)
	door := ""
	if name := c.settings.Tenant; Status(err) == http.StatusForbidden && name != "" {
		if asOperator, again := Read[Tenant](ctx, c, c.Path("tenants/"+name), nil); Status(again) != http.StatusForbidden {
			tenant, err, door = asOperator, again, "tenants/"+name
		}
	}
	if err != nil {
		return Tenant{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tenant = &tenant; door != "" {
		c.door = door
	}
	return tenant, nil
}

// Forget makes the next call of Tenant read it again.
func (c *Client) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tenant = nil
}

// Key reads one of the tenant's keys.
func (c *Client) Key(ctx context.Context, name string) (Key, error) {
	if _, err := c.Tenant(ctx); err != nil {
		return Key{}, err
	}
	return Read[Key](ctx, c, c.Self("keys/"+name), url.Values{})
}

// CredsTTL is what Creds asks for. It is short, so that a run that is killed leaves little behind.
const CredsTTL = 10 * time.Minute

// Creds gets a key under a lease, which lasts until Release or Close. role may be empty.
func (c *Client) Creds(ctx context.Context, role string) (Key, error) {
	tenant := c.API.Self()
	if c.door != "" {
		tenant = c.API.Tenant(c.settings.Tenant)
	} else if c.settings.Tenant != "" {
		tenant = c.API.As(c.settings.Tenant)
	}
	creds, err := tenant.Creds(ctx, api.CredsRequest{TTL: api.SecondsOf(CredsTTL), Role: role})
	if err != nil {
		return Key{}, err
	}
	c.leases = append(c.leases, creds.LeaseID)
	var key Key
	raw, _ := json.Marshal(creds.Key)
	err = json.Unmarshal(raw, &key)
	return key, err
}

// Release ends the keys that Creds has given, as far as it can.
func (c *Client) Release(ctx context.Context) {
	c.mu.Lock()
	leases := c.leases
	c.leases = nil
	c.mu.Unlock()
	for _, id := range leases {
		_ = c.API.WithoutRetry().RevokeLease(ctx, id)
	}
}
