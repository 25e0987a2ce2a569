// Package openbao sets up the client of package api as the Corefile says, and words its errors for the server's log.
// Logins, renewals and the choice of a node are that client's work.
package openbao

import (
	"fmt"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
)

// nodeTimeout is how long a silent node holds up each step of a request while there are others to ask.
const nodeTimeout = 5 * time.Second

// Config says where OpenBao is and how to log in: with TokenFile, with RoleIDFile and SecretIDFile, or with Kubernetes.
type Config struct {
	Addresses string // the nodes of one cluster, separated by spaces so that configs compare with ==
	Namespace string
	CACert    string
	// AllowPlainHTTP lets secrets cross the network without TLS.
	AllowPlainHTTP bool

	TokenFile                              string
	AppRoleMount, RoleIDFile, SecretIDFile string
	Kubernetes                             api.Kubernetes
}

// Client is safe for concurrent use.
type Client struct {
	*api.Client
	config Config
}

// New checks the CA file. It does not yet contact OpenBao or read the credentials, which may come later.
func New(config Config, mount string) (*Client, error) {
	client, err := api.New(config.forAPI(mount))
	if err != nil {
		// The addresses were checked when the Corefile was read, so only the CA file can be at fault.
		return nil, fmt.Errorf("ca_cert: %w", err)
	}
	return &Client{Client: client, config: config}, nil
}

// forAPI asks for no retries, since the next poll is one.
func (c Config) forAPI(mount string) api.Config {
	config := api.Config{
		Addresses:      strings.Fields(c.Addresses),
		Namespace:      c.Namespace,
		Mount:          mount,
		CACert:         c.CACert,
		AllowPlainHTTP: c.AllowPlainHTTP,
		Token:          api.Secret{File: c.TokenFile},
		RenewToken:     true,
		RoleID:         api.Secret{File: c.RoleIDFile},
		SecretID:       api.Secret{File: c.SecretIDFile},
		AuthMount:      c.AppRoleMount,
		Kubernetes:     c.Kubernetes,
		Reword:         c.reword,
	}
	if len(config.Addresses) > 1 {
		config.NodeTimeout = nodeTimeout
	}
	return config
}

// Inherit takes over the token of a client that is no longer used, if it logged in the same way. A secret ID may be good
// for only one login.
func (c *Client) Inherit(old *Client) {
	if c.config == old.config {
		c.InheritLogin(old.Client)
	}
}
