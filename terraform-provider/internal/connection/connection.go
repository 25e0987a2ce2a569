// Package connection owns what the provider's resources share: the login to OpenBao, and the leased keys for DNS.
package connection

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

const (
	// patience is how long a server that is away or busy is tried again.
	patience = 30 * time.Second
	// closingTime fits into the two seconds after which OpenTofu kills a provider. What is not given back ends by itself.
	closingTime = 1500 * time.Millisecond
)

// ErrUnknown is the error of every call while the provider block depends on something that is not applied yet.
// That happens only in a plan, where Read should then keep the state, and ModifyPlan the plan.
var ErrUnknown = errors.New("the provider's settings are not known until apply: apply what they depend on first, with -target")

var errNoAddress = errors.New("OpenBao's address is not set: set address in the provider block, or BAO_ADDR")

// Settings is the provider block, with the environment filled in.
type Settings struct {
	api.Config
	// Role is for a workload that has several.
	Role string
}

// Connection is one login to OpenBao. It contacts nothing until it is used, and is safe for concurrent use.
type Connection struct {
	// err says why there is no client.
	client *api.Client
	err    error
	role   string

	leases  leases
	access  access
	sockets rfc2136.Connections
}

// New returns a connection. If the settings are wrong, its first use says so.
func New(settings Settings) *Connection {
	if len(settings.Addresses) == 0 {
		return &Connection{err: errNoAddress}
	}
	config := settings.Config
	config.AllowPlainHTTP = true // The bao command allows it too, and the provider reads the same BAO_ADDR.
	config.RetryFor = patience
	config.Reword = settings.reword
	client, err := api.New(config)
	return &Connection{client: client, err: err, role: settings.Role}
}

// Unknown returns a connection whose every use fails with ErrUnknown.
func Unknown() *Connection { return &Connection{err: ErrUnknown} }

// Client returns the client of OpenBao, without a request. Before the provider is configured, c is nil and this is ErrUnknown.
func (c *Connection) Client() (*api.Client, error) {
	if c == nil {
		return nil, ErrUnknown
	}
	return c.client, c.err
}

// Role is the role that the provider block names, or empty.
func (c *Connection) Role() string { return c.role }

// Tenant reads a tenant, and returns the client that may act for it. With no name it is the login's own.
func (c *Connection) Tenant(ctx context.Context, name string) (api.TenantClient, api.Tenant, error) {
	client, err := c.Client()
	if err != nil {
		return api.TenantClient{}, api.Tenant{}, err
	}
	return client.FindTenant(ctx, name)
}

// Close gives back the leased keys, and the token of an AppRole login.
func (c *Connection) Close() {
	if c.client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closingTime)
	defer cancel()
	c.sockets.Close()
	c.leases.revokeAll(ctx, c.client)
	_ = c.client.Logout(ctx)
}

// reword gives an error the mend that suits the provider. Where the engine would name another path, that is an argument.
func (s Settings) reword(e api.Error) string {
	cause, _, _ := strings.Cut(e.Message, ": ")
	switch e.Code {
	case api.CodeNoEntity:
		return cause + ": as the operator, set the argument tenant; otherwise log in through an auth method"
	case api.CodeNoTenant:
		return cause + ": as the operator, set the argument tenant; otherwise ask the operator to add the entity to a tenant's entity_ids"
	case api.CodeAmbiguousTenant:
		return cause + ": name one in the argument tenant"
	case api.CodeNotMounted:
		return "nothing is mounted there: check the provider's mount and namespace"
	case api.CodePermissionDenied:
		return e.Message + ": check that the token has not ended, and that its policy has this path"
	case api.CodeNoLogin:
		return cause + ": set token, or role_id and secret_id, in the provider block or as BAO_TOKEN, BAO_ROLE_ID and BAO_SECRET_ID"
	case api.CodeLoginRefused:
		if s.Kubernetes.Role != "" {
			return e.Message // It names the service account, and the mend.
		}
		return fmt.Sprintf("%s: check the provider's role_id, secret_id and auth_mount: %v", cause, e.Err)
	case api.CodeUntrusted:
		return fmt.Sprintf("%s: give its CA in ca_cert_file or BAO_CACERT: %v", cause, e.Err)
	}
	return e.Message
}
