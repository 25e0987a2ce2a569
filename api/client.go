package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
)

// Config says where OpenBao is and how to log in. The client takes no address, token or namespace from the environment.
type Config struct {
	// Addresses has one or more nodes of one cluster, such as https://bao.example.net:8200 or unix:///run/bao.sock.
	Addresses []string
	// Namespace is OpenBao's namespace, or empty for the root.
	Namespace string
	// Mount is the path of the engine. The default is tenant-pki.
	Mount string
	// CACert is a PEM file with the certificates to trust. The default is the system's roots.
	CACert string
	// AllowPlainHTTP lets secrets leave this machine without TLS.
	AllowPlainHTTP bool

	// Token is used if it is set. Otherwise the client logs in with RoleID and SecretID, and keeps that token alive.
	Token, RoleID, SecretID Secret
	// RenewToken has the client keep Token alive too. Leave it off for a token that belongs to a person or an agent.
	RenewToken bool
	// AuthMount is the path of the AppRole method. The default is approle.
	AuthMount string
	// Kubernetes, if it has a Role, is the login in place of RoleID and SecretID.
	Kubernetes Kubernetes

	// Timeout limits one request. The default is 30 seconds.
	Timeout time.Duration
	// NodeTimeout, if it is set, limits how long a node may take to connect, and to begin its answer. It makes the client
	// pass over a silent node sooner.
	NodeTimeout time.Duration
	// RetryFor is how long a call is tried again while its error is temporary. The default is one try.
	// A call that gets CodeBusy is always tried again, until its context ends.
	RetryFor time.Duration

	// OnRetry gets the first error of each call that is tried again.
	OnRetry func(error)
	// OnWarning gets each warning in an answer.
	OnWarning func(string)
	// Reword returns the Message that an error is to have, so that a program can name its own settings in it.
	Reword func(Error) string
}

// Client calls one mount of the engine. It is safe for concurrent use, and so must be the functions in its Config.
type Client struct {
	config  Config
	cluster *cluster
	login   *login
	// triesOnce turns off the wait for a place in a full queue.
	triesOnce bool
}

// New checks the addresses and reads CACert. It does not yet contact OpenBao or read the credentials, which may come later.
func New(config Config) (*Client, error) {
	config.Mount = cmp.Or(strings.Trim(config.Mount, "/"), "tenant-pki")
	config.AuthMount = cmp.Or(strings.Trim(config.AuthMount, "/"), "approle")
	config.Kubernetes = config.Kubernetes.withDefaults()
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	cluster, err := newCluster(config)
	if err != nil {
		return nil, err
	}
	return &Client{config: config, cluster: cluster, login: &login{config: config, cluster: cluster}}, nil
}

// WithoutRetry returns a client that shares this one's login, and tries each call once.
func (c *Client) WithoutRetry() *Client {
	once := *c
	once.config.RetryFor, once.triesOnce = 0, true
	return &once
}

// WithWarnings returns a client that shares this one's login, and gives the warnings in its answers to another function.
func (c *Client) WithWarnings(onWarning func(string)) *Client {
	other := *c
	other.config.OnWarning = onWarning
	return &other
}

// Logout revokes the token that the client got by a login, and with it the token's leases. It never revokes Config.Token.
// A later call logs in again.
func (c *Client) Logout(ctx context.Context) error { return c.login.end(ctx) }

// CloseIdleConnections closes the connections that are kept for later calls.
func (c *Client) CloseIdleConnections() { c.cluster.http.CloseIdleConnections() }

// Path returns the path in OpenBao of one that is relative to the engine's mount.
func (c *Client) Path(inMount string) string { return c.config.Mount + "/" + inMount }

func (c *Client) at(inMount string) endpoint { return endpoint{client: c, path: c.Path(inMount)} }

// Site reads the settings of the whole site, from the path config.
func (c *Client) Site(ctx context.Context) (Site, error) { return get[Site](ctx, c.at("config"), nil) }

// WriteSite changes the settings of the whole site.
func (c *Client) WriteSite(ctx context.Context, request SiteRequest) (Site, error) {
	return post[Site](ctx, c.at("config"), request)
}

// Pools returns the site's pools.
func (c *Client) Pools() Pools { return Pools{Collection[Pool, PoolRequest]{c.at("pools")}} }

// Tenants returns the site's tenants, as the operator manages them. [Client.Tenant] has what each one owns.
func (c *Client) Tenants() Collection[Tenant, TenantRequest] {
	return Collection[Tenant, TenantRequest]{c.at("tenants")}
}

// CA returns the certificate authority for servers. [CA.For] returns the one for clients.
func (c *Client) CA() CA { return CA{client: c} }

// Delegations returns the text that sends resolvers or parent zones to the site's DNS servers.
func (c *Client) Delegations(ctx context.Context, request DelegationsRequest) (Delegations, error) {
	at := c.at("delegations")
	at.siteWide = true
	return get[Delegations](ctx, at, request.query())
}

// RestoreNotice fails with CodeNotFound unless the engine has noticed that OpenBao was restored or rebuilt.
func (c *Client) RestoreNotice(ctx context.Context) (RestoreNotice, error) {
	return get[RestoreNotice](ctx, c.at("restored"), nil)
}

// DismissRestoreNotice deletes the notice.
func (c *Client) DismissRestoreNotice(ctx context.Context) error {
	return remove(ctx, c.at("restored"))
}

// Feed returns the page of a pool's feed that follows the query's version. It is for DNS servers.
func (c *Client) Feed(ctx context.Context, pool string, server feed.Server, query feed.Query) (feed.Page, error) {
	return get[feed.Page](ctx, c.at("dns/feed").named(pool), query.Values(server))
}

// Self acts for the one tenant that the caller belongs to.
func (c *Client) Self() TenantClient { return TenantClient{c.at("self"), c.at("sign")} }

// As acts for one of several tenants that the caller belongs to.
func (c *Client) As(tenant string) TenantClient {
	root := c.at("as").named(tenant)
	return TenantClient{root, root.below("sign")}
}

// Tenant acts for any tenant, as the operator.
func (c *Client) Tenant(name string) TenantClient {
	return TenantClient{c.at("tenants").named(name), c.at("sign").named(name)}
}

// FindTenant reads a tenant, and returns the client that could. With no name that is Self. With a name it is As if the
// caller belongs to that tenant, and otherwise Tenant.
func (c *Client) FindTenant(ctx context.Context, name string) (TenantClient, Tenant, error) {
	member := c.Self()
	if name != "" {
		member = c.As(name)
	}
	tenant, memberErr := member.Get(ctx)
	if name == "" || StatusOf(memberErr) != http.StatusForbidden {
		return member, tenant, memberErr
	}
	operator := c.Tenant(name)
	tenant, err := operator.Get(ctx)
	if StatusOf(err) == http.StatusForbidden {
		return member, tenant, memberErr // It says more than the denial of the operator's path does.
	}
	return operator, tenant, err
}
