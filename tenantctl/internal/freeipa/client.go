package freeipa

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
	"net/http/cookiejar"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/backoff"
	"github.com/tenantzone/tenantzone/internal/fault"
)

const (
	// apiVersion is that of FreeIPA 4.4. A server takes any version up to its own.
	apiVersion = "2.213"
	// leastTimeout leaves a request the time to list a large zone.
	leastTimeout = 2 * time.Minute
	longestWait  = 10 * time.Minute
	largestReply = 256 << 20
)

// client sends commands in a session, and logs in whenever it has none.
type client struct {
	server   *url.URL
	http     *http.Client
	patience time.Duration
	progress func(line string)

	user     string
	password api.Secret
	// refused has the answer to each password that was wrong.
	refused  map[string]error
	tally    tally
	loggedIn bool
	// notBefore is the end of the wait that the server last asked for.
	notBefore time.Time
}

func newClient(options Options, enrolment string) (*client, error) {
	if (options.User != "") != options.Password.IsSet() {
		return nil, fault.Usage("FreeIPA's login needs both IPA_USER and a password, in IPA_PASS or --ipa-password-file; " +
			"for a Kerberos ticket, give neither")
	}
	server, err := findServer(options.Server, enrolment)
	if err != nil {
		return nil, err
	}
	roots, err := findRoots(options.CACert, enrolment)
	if err != nil {
		return nil, err
	}
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	return &client{
		server: server, patience: options.Patience, progress: options.Progress,
		user: options.User, password: options.Password, refused: map[string]error{},
		tally: newTally(options.StateDir, server.Host, options.User),
		http: &http.Client{
			Transport: &http.Transport{
				Proxy:               http.ProxyFromEnvironment,
				DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
				TLSHandshakeTimeout: 10 * time.Second,
				TLSClientConfig:     &tls.Config{RootCAs: roots},
				// Apache closes an idle connection after 30 s, and a request that meets the close has an unknown fate.
				IdleConnTimeout: 4 * time.Second,
			},
			Jar:     jar,
			Timeout: max(options.Patience, leastTimeout),
			// A redirect would take the password elsewhere.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// command is one call of the API.
type command struct {
	method  string
	args    []string
	options map[string]any
	writes  bool
}

var (
	errNoSession = errors.New("the session has ended")
	// errNoAnswer is a request that the server may have carried out.
	errNoAnswer = errors.New("no answer")
)

// call returns a command's result. A write is safe to repeat: it changes nothing then, or finds that a value is gone.
func (c *client) call(ctx context.Context, cmd command) (json.RawMessage, error) {
	cmd.options["version"] = apiVersion
	body, err := json.Marshal(map[string]any{"id": 0, "method": cmd.method, "params": []any{append([]string{}, cmd.args...), cmd.options}})
	if err != nil {
		return nil, err
	}
	var result json.RawMessage
	var unanswered bool
	temporary := func(err error) bool {
		return fault.Is(err, fault.KindUnavailable) && !errors.Is(err, errPasswordUnjudged)
	}
	onRetry := func(err error) { c.progress(fmt.Sprintf("%v; trying again for %s", err, c.patience)) }
	err = backoff.Retry(ctx, c.patience, temporary, onRetry, func() error {
		return c.inSession(ctx, func() (err error) {
			result, err = c.send(ctx, body)
			unanswered = unanswered || errors.Is(err, errNoAnswer)
			return err
		})
	})
	if err != nil && unanswered && cmd.writes {
		return nil, fmt.Errorf("%w (%w)", err, backend.ErrMaybeApplied)
	}
	return result, err
}

func (c *client) inSession(ctx context.Context, send func() error) error {
	if c.loggedIn {
		err := send()
		if !errors.Is(err, errNoSession) {
			return err
		}
		c.loggedIn = false
	}
	if err := c.login(ctx); err != nil {
		return err
	}
	err := send()
	c.loggedIn = !errors.Is(err, errNoSession)
	if !c.loggedIn {
		return fault.Refused("FreeIPA took the login, but not its session: check that the account is enabled, and the server's clock")
	}
	return err
}

func (c *client) send(ctx context.Context, body []byte) (json.RawMessage, error) {
	reply, err := c.post(ctx, "json", http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return nil, err
	}
	if reply.status == http.StatusUnauthorized {
		return nil, errNoSession
	}
	return parseReply(reply.body)
}

func parseReply(body []byte) (json.RawMessage, error) {
	var reply struct {
		Result *json.RawMessage
		Error  *commandError
	}
	err := json.Unmarshal(body, &reply)
	switch {
	case err != nil, reply.Result == nil && reply.Error == nil:
		return nil, fault.Unavailable("%w from FreeIPA: the reply is cut off, or is not JSON-RPC", errNoAnswer)
	case reply.Error != nil:
		return nil, reply.Error.classified()
	}
	return *reply.Result, nil
}

// reply has the status 200 or 401.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (c *client) post(ctx context.Context, endpoint string, header http.Header, body []byte) (reply, error) {
	if wait := time.Until(c.notBefore); wait > 0 {
		c.progress(fmt.Sprintf("FreeIPA is busy: waiting %s, as it asks", wait.Round(time.Second)))
		select {
		case <-ctx.Done():
			return reply{}, ctx.Err()
		case <-time.After(wait):
		}
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.server.String()+"/ipa/session/"+endpoint, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header = header
	// FreeIPA wants its own name here, against cross-site requests, and older versions want no port.
	request.Header.Set("Referer", "https://"+c.server.Hostname()+"/ipa")

	response, err := c.http.Do(request)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return reply{}, fault.Usage("FreeIPA's certificate is not trusted: use the server's own name, "+
			"and give its CA in --ipa-ca-cert: %w", err)
	case err != nil && !connected.Load():
		return reply{}, fault.Unavailable("FreeIPA cannot be reached: %w", err)
	case err != nil:
		return reply{}, fault.Unavailable("%w from FreeIPA: %w", errNoAnswer, err)
	}
	defer response.Body.Close()
	if err := c.checkStatus(response); err != nil {
		return reply{}, err
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, largestReply+1))
	switch {
	case err != nil:
		return reply{}, fault.Unavailable("%w from FreeIPA: %w", errNoAnswer, err)
	case len(text) > largestReply:
		return reply{}, fault.Refused("FreeIPA's reply is over %d MiB: split the zone", largestReply>>20)
	}
	return reply{status: response.StatusCode, header: response.Header, body: text}, nil
}

// checkStatus quotes nothing of the body, where a proxy may repeat the request.
func (c *client) checkStatus(response *http.Response) error {
	status := response.StatusCode
	switch {
	case status == http.StatusOK, status == http.StatusUnauthorized:
		return nil
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		c.notBefore = time.Now().Add(min(backoff.RetryAfter(response.Header), longestWait))
		return fault.Unavailable("FreeIPA is busy or starting (HTTP %d)", status)
	case status >= 500:
		return fault.Unavailable("%w from FreeIPA (HTTP %d)", errNoAnswer, status)
	case status < 400:
		return fault.Usage("%s redirects to %.200q, which is not followed: give the server's own name in --ipa-server",
			c.server, response.Header.Get("Location"))
	}
	return fault.Refused("%s answers HTTP %d: check that --ipa-server is a FreeIPA server's own name, and no alias", c.server, status)
}
