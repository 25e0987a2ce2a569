// Package openbao reads from OpenBao's HTTP API with a token that it keeps alive. Unlike the general client library it
// takes no address or token from the environment: the Corefile alone says where secrets come from.
package openbao

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/credential"
)

const (
	requestTimeout = 30 * time.Second
	maxBody        = 64 << 20
	// nodeTimeout is how long a silent node holds up each step of a request while there are others to ask.
	nodeTimeout = 5 * time.Second
)

// Config says where OpenBao is and how to log in: with TokenFile, or with RoleIDFile and SecretIDFile.
type Config struct {
	Addresses string // the nodes of one cluster, separated by spaces so that configs compare with ==
	Namespace string
	CACert    string
	// AllowPlainHTTP lets secrets cross the network without TLS.
	AllowPlainHTTP bool

	TokenFile                              string
	AppRoleMount, RoleIDFile, SecretIDFile string
}

// Client is safe for concurrent use.
type Client struct {
	config  Config
	nodes   *nodes
	http    *http.Client
	session *session
}

// New checks the CA file. It does not yet contact OpenBao or read the credentials, which may come later.
func New(config Config) (*Client, error) {
	transport := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		ForceAttemptHTTP2: true,
		IdleConnTimeout:   time.Minute,
		TLSClientConfig:   &tls.Config{MinVersion: tls.VersionTLS12},
		// Without pings, a connection to a machine that lost power stays in use.
		HTTP2: &http.HTTP2Config{SendPingTimeout: requestTimeout},
	}
	cluster := &nodes{addresses: strings.Split(config.Addresses, " "), allowPlain: config.AllowPlainHTTP}
	if len(cluster.addresses) > 1 {
		transport.DialContext = (&net.Dialer{Timeout: nodeTimeout}).DialContext
		transport.TLSHandshakeTimeout, transport.ResponseHeaderTimeout = nodeTimeout, nodeTimeout
	}
	if config.CACert != "" {
		var err error
		if transport.TLSClientConfig.RootCAs, err = credential.Roots(config.CACert); err != nil {
			return nil, fmt.Errorf("ca_cert: %w", err)
		}
	}
	client := &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: cluster.checkRedirect}
	return &Client{config: config, nodes: cluster, http: client, session: &session{}}, nil
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// StatusError is an answer other than 200.
type StatusError struct {
	Path   string
	Status int
	Errors []string
}

func (e *StatusError) Error() string {
	mend := map[int]string{
		http.StatusForbidden:          "; the token has expired or lacks the DNS server's policy, or mount or namespace is wrong",
		http.StatusNotFound:           "; check mount and namespace in the Corefile",
		http.StatusServiceUnavailable: "; OpenBao is sealed or has no active node",
	}[e.Status]
	return fmt.Sprintf("%s: HTTP %d %.300q%s", e.Path, e.Status, strings.Join(e.Errors, "; "), mend)
}

// Status is the HTTP status behind err, or 0.
func Status(err error) int {
	if e, ok := errors.AsType[*StatusError](err); ok {
		return e.Status
	}
	return 0
}

// Read returns the data at path.
func Read[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	type response struct {
		Data T `json:"data"`
	}
	var r response
	err := c.withToken(ctx, func(token string) (err error) {
		r, err = call[response](ctx, c, http.MethodGet, path, query, token, nil)
		return err
	})
	return r.Data, err
}

func call[T any](ctx context.Context, c *Client, method, path string, query url.Values, token string, body []byte) (out T, err error) {
	err = c.nodes.try(ctx, func(address string) (err error) {
		target := address + "/v1/" + (&url.URL{Path: path, RawQuery: query.Encode()}).String()
		out, err = callNode[T](ctx, c, method, target, path, token, body)
		return err
	})
	return out, err
}

func callNode[T any](ctx context.Context, c *Client, method, target, path, token string, body []byte) (out T, err error) {
	req, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	req.Header.Set("X-Vault-Request", "true")
	if token != "" {
		req.Header.Set("X-Vault-Token", token)
	}
	if c.config.Namespace != "" {
		req.Header.Set("X-Vault-Namespace", c.config.Namespace)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return out, explain(err)
	}
	raw, err := io.ReadAll(io.LimitReader(resp.Body, maxBody))
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return out, fmt.Errorf("%s: %w", path, explain(err))
	}
	if resp.StatusCode != http.StatusOK {
		var failure struct {
			Errors []string `json:"errors"`
		}
		_ = json.Unmarshal(raw, &failure) // a proxy's error page has no such list
		return out, &StatusError{Path: path, Status: resp.StatusCode, Errors: failure.Errors}
	}
	if err := json.Unmarshal(raw, &out); err != nil {
		return out, fmt.Errorf("%s: the answer is not what this server expects; check openbao and mount: %w", path, err)
	}
	return out, nil
}
