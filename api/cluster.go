package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	openbao "github.com/openbao/openbao/api/v2"

	"github.com/tenantzone/tenantzone/internal/credential"
)

const maxRedirects = 5

// cluster is the configured nodes of OpenBao. Any node will do, since a standby forwards to the active one.
type cluster struct {
	config Config
	http   *http.Client
	nodes  []*openbao.Client
	// first is the index of the node at which the next request starts.
	first atomic.Int64
}

func newCluster(config Config) (*cluster, error) {
	if len(config.Addresses) == 0 {
		return nil, errorf(CodeBadConfig, "OpenBao's address is not set")
	}
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: config.NodeTimeout}).DialContext,
		TLSClientConfig:       &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:   config.NodeTimeout,
		ResponseHeaderTimeout: config.NodeTimeout,
		IdleConnTimeout:       time.Minute,
		MaxIdleConnsPerHost:   16, // With the default of 2, concurrent calls would keep opening connections.
		ForceAttemptHTTP2:     true,
		// Without pings, a connection to a machine that lost power stays in use.
		HTTP2: &http.HTTP2Config{SendPingTimeout: config.Timeout},
	}
	if config.CACert != "" {
		roots, err := credential.Roots(config.CACert)
		if err != nil {
			return nil, errorf(CodeBadConfig, "%w", err)
		}
		transport.TLSClientConfig.RootCAs = roots
	}
	c := &cluster{config: config}
	c.http = &http.Client{Transport: transport, Timeout: config.Timeout, CheckRedirect: c.checkRedirect}
	for _, address := range config.Addresses {
		if err := c.addNode(address); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *cluster) addNode(address string) error {
	target, err := url.Parse(address)
	switch {
	case err != nil || target.User != nil || !slices.Contains([]string{"http", "https", "unix"}, target.Scheme):
		// The address may hold a password, so it is not repeated.
		return errorf(CodeBadConfig, "OpenBao's address is not a URL with no user: write it like https://bao.example.net:8200")
	case target.Scheme == "unix" && len(c.config.Addresses) > 1:
		return errorf(CodeBadConfig, "%s is a socket, so it must be the only address", address)
	case target.Scheme == "http" && InTheClear(target) && !c.config.AllowPlainHTTP:
		return errorf(CodeBadConfig, "%s would send secrets in the clear: use https, or allow plain HTTP", address)
	}
	node, err := openbao.NewClient(&openbao.Config{Address: address, HttpClient: c.http, DisableEnvironment: true})
	if err != nil {
		return errorf(CodeBadConfig, "%w", err)
	}
	if c.config.Namespace != "" {
		node.SetNamespace(c.config.Namespace)
	}
	// The library would otherwise read BAO_WRAP_TTL, and every answer would come wrapped.
	node.SetWrappingLookupFunc(func(string, string) string { return "" })
	c.nodes = append(c.nodes, node)
	return nil
}

// try calls send with one node after another until one answers, and stays with that node.
//
// A refusal is an answer, and is not repeated elsewhere, because a few bad logins lock a role out. The next request
// starts at the next node all the same, since a standby that is cut off refuses tokens that it has not heard of.
func (c *cluster) try(ctx context.Context, path string, send func(*openbao.Client) error) error {
	failures := &outage{message: "no node can answer"}
	first := int(c.first.Load())
	for step := range c.nodes {
		i := (first + step) % len(c.nodes)
		sendErr := send(c.nodes[i])
		if sendErr == nil {
			c.first.Store(int64(i))
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		address := c.config.Addresses[i]
		err := c.config.reworded(classify(address, path, sendErr))
		if len(c.nodes) == 1 {
			return err
		}
		if err.Status >= http.StatusBadRequest && err.Status < http.StatusInternalServerError {
			c.first.Store(int64(i + 1))
			return fmt.Errorf("%s: %w", address, err)
		}
		failures.add(address, err)
	}
	return failures
}

// outage is the failure of every node. Its message names each one.
type outage struct {
	message string
	// cause is the first failure that has a status, or else the first. That a node is sealed says more than that one is gone.
	cause *Error
}

func (o *outage) add(address string, err *Error) {
	o.message += fmt.Sprintf("; %s: %v", address, err)
	if o.cause == nil || o.cause.Status == 0 && err.Status != 0 {
		o.cause = err
	}
}

func (o *outage) Error() string { return o.message }

func (o *outage) Unwrap() error { return o.cause }

func (c Config) reworded(e *Error) *Error {
	if c.Reword != nil {
		e.Message = c.Reword(*e)
	}
	return e
}

// checkRedirect lets a configured node point at the active one, but never from TLS to plain text. The token or the
// secret ID goes along, so an address that is not configured cannot pass it on.
func (c *cluster) checkRedirect(request *http.Request, via []*http.Request) error {
	from, to := via[len(via)-1].URL, request.URL
	switch {
	case from.Scheme == "https" && to.Scheme != "https":
		return errors.New("OpenBao redirects from https to http: set api_addr to an https address on every node")
	case InTheClear(to) && !c.config.AllowPlainHTTP:
		return fmt.Errorf("OpenBao redirects to %q by http, which would send secrets in the clear: give that node TLS", to.Host)
	case !c.isNode(from):
		return fmt.Errorf("%q redirects once more: if it is a node of the cluster, add it to OpenBao's addresses", from.Host)
	case len(via) > maxRedirects:
		return errors.New("OpenBao redirects in a loop: check api_addr on every node")
	case request.Method != via[0].Method:
		// After a 301 or a 302, net/http would turn a write into a read. OpenBao's library follows it with the method kept.
		return http.ErrUseLastResponse
	}
	return nil
}

func (c *cluster) isNode(target *url.URL) bool {
	return slices.ContainsFunc(c.nodes, func(node *openbao.Client) bool {
		own, err := url.Parse(node.Address())
		return err == nil && own.Scheme == target.Scheme && strings.EqualFold(own.Host, target.Host)
	})
}

// InTheClear reports whether a request to an http or https URL would leave this machine without TLS. No name but
// localhost counts as loopback, since what another name resolves to can change.
func InTheClear(target *url.URL) bool {
	address, err := netip.ParseAddr(target.Hostname())
	loopback := err == nil && address.IsLoopback() || strings.EqualFold(target.Hostname(), "localhost")
	return target.Scheme != "https" && !loopback
}
