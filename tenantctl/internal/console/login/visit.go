// Package login lets people into the console, and remembers who they are. OpenBao's tokens stay in this process: a
// browser gets only a random cookie.
package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

const (
	// identityLifetime is how long the menus may lag behind a change of rights. OpenBao checks the rights themselves at each call.
	identityLifetime = time.Minute
	// maxRequests is how many requests of one visit are worked on at once. The rest wait.
	maxRequests = 8
)

// ErrEnded says that OpenBao does not accept a visit's token.
var ErrEnded = errors.New("OpenBao does not accept the token: it is wrong, or it has ended")

// Visit is one browser's login, until it logs out or its time is over.
type Visit struct {
	Settings  settings.Settings
	Client    *api.Client
	CSRFToken string
	Flash     web.Flash

	// ownsToken says that the console got the token by a login, and so must keep it alive and revoke it.
	ownsToken bool
	requests  chan struct{}

	mu           sync.Mutex
	identity     Identity
	identifiedAt time.Time
	// roles has the role that a workload has chosen, by tenant.
	roles map[string]string
}

// Identity is what OpenBao says of a visit's token.
type Identity struct {
	Name     string
	Operator bool
	// Tenants is those that the visitor belongs to. The engine names at most ten.
	Tenants []string

	// person is the same for all logins of one entity.
	person string
}

func newVisit(with settings.Settings, client *api.Client) *Visit {
	return &Visit{
		Settings: with, Client: client, CSRFToken: rand.Text(),
		requests: make(chan struct{}, maxRequests), roles: map[string]string{},
	}
}

// Admit waits until the visit may have one more request at work. The caller calls done when that has ended.
func (v *Visit) Admit(ctx context.Context) (done func(), err error) {
	select {
	case v.requests <- struct{}{}:
		return func() { <-v.requests }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Role returns the role that the visitor has chosen in a tenant, if any.
func (v *Visit) Role(tenant string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.roles[tenant]
}

// ChooseRole remembers one of the visitor's roles in a tenant.
func (v *Visit) ChooseRole(tenant, role string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.roles[tenant] = role
}

// Identity returns who the visitor is, as OpenBao said lately. With an error it returns what was last known.
func (v *Visit) Identity(ctx context.Context) (Identity, error) {
	v.mu.Lock()
	identity, age := v.identity, time.Since(v.identifiedAt)
	v.mu.Unlock()
	if age < identityLifetime {
		return identity, nil
	}
	return v.Identify(ctx)
}

// Identify is Identity, but always asks OpenBao.
func (v *Visit) Identify(ctx context.Context) (Identity, error) {
	identity, err := identify(ctx, v.Client)
	if err == nil && v.ownsToken {
		// A token that cannot be renewed serves until it ends.
		_, _ = api.Write[struct{}](ctx, v.Client, "auth/token/renew-self", struct{}{})
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if err == nil {
		v.identity, v.identifiedAt = identity, time.Now()
	}
	return v.identity, err
}

// end gives back a token that the console got, and with it the token's leases.
func (v *Visit) end() {
	if v.ownsToken {
		// What cannot be given back quickly ends by itself.
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		_, _ = api.Write[struct{}](ctx, v.Client, "auth/token/revoke-self", struct{}{})
	}
	v.Client.CloseIdleConnections()
}

// amongTenants finds the names in the engine's refusal of a caller that has several tenants. No path lists them.
var amongTenants = regexp.MustCompile(`\(among them ([^)]+)\)`)

func identify(ctx context.Context, client *api.Client) (Identity, error) {
	type tokenData struct {
		DisplayName string            `json:"display_name"`
		EntityID    string            `json:"entity_id"`
		Accessor    string            `json:"accessor"`
		Meta        map[string]string `json:"meta"`
	}
	// A token without the default policy may not look itself up, and may still be good for the engine.
	token, tokenErr := api.Read[tokenData](ctx, client, "auth/token/lookup-self", nil)
	if tokenErr != nil && !isDenied(tokenErr) {
		return Identity{}, tokenErr
	}
	tenant, tenantErr := client.Self().Get(ctx)
	_, siteErr := client.Site(ctx)
	for _, err := range []error{tenantErr, siteErr} {
		if api.IsTemporary(err) || api.CodeOf(err) == api.CodeNotMounted || (err != nil && api.StatusOf(err) == 0) {
			return Identity{}, err
		}
	}
	if isDenied(tokenErr) && isDenied(tenantErr) && isDenied(siteErr) {
		return Identity{}, ErrEnded
	}

	identity := Identity{
		Name:     cmp.Or(token.Meta["username"], token.Meta["role_name"], token.DisplayName, "token"),
		Operator: !isDenied(siteErr),
		person:   cmp.Or(token.EntityID, token.Accessor, tenant.Name),
	}
	if tenantErr == nil {
		identity.Tenants = []string{tenant.Name}
	} else if names := amongTenants.FindStringSubmatch(tenantErr.Error()); names != nil {
		identity.Tenants = strings.Split(names[1], ", ")
	}
	return identity, nil
}

func isDenied(err error) bool { return api.CodeOf(err) == api.CodePermissionDenied }
