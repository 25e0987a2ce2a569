// Package engine calls OpenBao: it logs in, tries again while the server is away, and sorts what goes wrong.
package engine

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/openbao/openbao/api/v2"

	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// Fields is the body of a write.
type Fields = map[string]any

// Client is safe for concurrent use.
type Client struct {
	settings settings.Settings
	api      *api.Client
	notice   func(string)

	loginMu sync.Mutex
	login   login

	mu     sync.Mutex
	tenant *Tenant
	door   string // set once a named tenant turns out to be reached as the operator
	leases []string
}

// New calls nothing yet. notice is told of retries and of OpenBao's warnings.
func New(s settings.Settings, notice func(string)) (*Client, error) {
	if s.Addr == "" {
		return nil, fault.Usage("OpenBao's address is not set: set BAO_ADDR, or for DNS commands give --key-file and --server")
	}
	// The text may hold a password, so it is not repeated.
	if u, err := url.Parse(s.Addr); err != nil || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "unix" || u.User != nil {
		return nil, fault.Usage("OpenBao's address is not a URL with no user: write it like https://bao.example.net:8200")
	}
	config := api.NewConfig()
	config.Address, config.MaxRetries = s.Origin(), 0
	config.Timeout = max(s.Timeout, 10*time.Second)
	if transport, ok := config.HttpClient.Transport.(*http.Transport); ok && s.CACert != "" {
		text, err := textfile.Read(s.CACert, 4<<20)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(text)) {
			return nil, fault.Usage("%s holds no PEM certificate: give the CA that signed OpenBao's", s.CACert)
		}
	}
	client, err := api.NewClient(config)
	if err != nil {
		return nil, fault.Usage("%w", err)
	}
	if s.Namespace != "" {
		client.SetNamespace(s.Namespace)
	}
	return &Client{settings: s, api: client, notice: notice}, nil
}

// Path is the host's path of one under the mount.
func (c *Client) Path(below string) string { return c.settings.Mount + "/" + below }

// Error is an answer of OpenBao that is not a success.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Status is the HTTP status behind err, or 0.
func Status(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// Reply is an answer as it came.
type Reply struct {
	Header http.Header
	Body   []byte
}

type envelope[T any] struct {
	Data     T               `json:"data"`
	LeaseID  string          `json:"lease_id"`
	Warnings []string        `json:"warnings"`
	Auth     *api.SecretAuth `json:"auth"`
}

// Read returns the data at a path. query may be nil.
func Read[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	e, err := call[T](ctx, c, http.MethodGet, path, query, nil)
	return e.Data, err
}

// Write posts fields. It is sent again if the server is away, so it must be harmless to repeat.
func Write[T any](ctx context.Context, c *Client, path string, fields Fields) (T, error) {
	e, err := call[T](ctx, c, http.MethodPost, path, nil, fields)
	return e.Data, err
}

// List returns the names under a path, and none if there are none.
func List(ctx context.Context, c *Client, path string) ([]string, error) {
	data, err := Read[struct{ Keys []string }](ctx, c, path, url.Values{"list": {"true"}})
	if e, ok := errors.AsType[*Error](err); ok && e.Status == http.StatusNotFound && strings.HasSuffix(e.Message, nothingThere) {
		return nil, nil
	}
	return data.Keys, err
}

// Delete deletes a path.
func Delete(ctx context.Context, c *Client, path string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, path, nil, nil)
	return err
}

// Fetch gets a path that needs no token, such as ca/pem or sys/health, in one try.
func (c *Client) Fetch(ctx context.Context, path string, query url.Values) (Reply, error) {
	return c.send(ctx, "", http.MethodGet, path, query, nil)
}

func call[T any](ctx context.Context, c *Client, method, path string, query url.Values, fields Fields) (e envelope[T], err error) {
	var reply Reply
	err = fault.Retry(ctx, c.settings.Timeout, func(err error) {
		c.notice(fmt.Sprintf("%v; trying again for %s", err, c.settings.Timeout))
	}, func() (err error) {
		reply, err = c.sendLoggedIn(ctx, method, path, query, fields)
		return err
	})
	if err != nil {
		return e, err
	}
	e, err = decode[T](path, reply)
	for _, warning := range e.Warnings {
		c.notice(warning)
	}
	return e, err
}

func decode[T any](path string, reply Reply) (e envelope[T], err error) {
	if len(reply.Body) == 0 {
		return e, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(reply.Body))
	decoder.UseNumber()
	if err := decoder.Decode(&e); err != nil {
		return e, fmt.Errorf("%s: the answer is not what OpenBao sends: check the address and the mount: %w", path, err)
	}
	return e, nil
}

const (
	maxReply     = 64 << 20
	nothingThere = "nothing is there"
)

func (c *Client) send(ctx context.Context, token, method, path string, query url.Values, fields Fields) (Reply, error) {
	if hasDots.MatchString(path) {
		return Reply{}, fault.Usage("%q is not a path in OpenBao: check the names in it", path)
	}
	request := c.api.NewRequest(method, "/v1/"+path)
	request.ClientToken, request.Params = token, query
	if fields != nil {
		if err := request.SetJSONBody(fields); err != nil {
			return Reply{}, err
		}
	}
	response, err := c.api.RawRequestWithContext(ctx, request)
	if response == nil {
		return Reply{}, c.unreachable(ctx, err)
	}
	defer response.Body.Close()
	if refused, ok := errors.AsType[*api.ResponseError](err); ok {
		return Reply{Header: response.Header}, c.refusal(path, refused)
	}
	body, readErr := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err = errors.Join(err, readErr); err != nil {
		return Reply{}, c.unreachable(ctx, err)
	}
	return Reply{response.Header, body}, nil
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Usage("OpenBao at %s is not trusted: give its CA in BAO_CACERT: %w", c.settings.Addr, err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fault.Usage("OpenBao at %s does not speak TLS: check the address", c.settings.Addr)
	}
	return fault.Unavailable("OpenBao at %s cannot be reached: %w", c.settings.Addr, err)
}

var (
	hasDots = regexp.MustCompile(`(^|/)\.\.?(/|$)`)
	// listing is what the host puts around its errors.
	listing = regexp.MustCompile(`\d+ errors? occurred:|\n\t\* `)
)

func (c *Client) refusal(path string, r *api.ResponseError) error {
	message := strings.Join(strings.Fields(listing.ReplaceAllString(strings.Join(r.Errors, "; "), " ")), " ")
	switch {
	case message == "" && r.StatusCode == http.StatusNotFound:
		message = nothingThere
	case message == "" || r.RawError:
		message = strings.TrimSpace(fmt.Sprintf("%s %.200q", http.StatusText(r.StatusCode), message))
	case strings.Contains(message, "no handler for route"):
		message = "nothing is mounted there: check --mount and the namespace"
	case r.StatusCode == http.StatusForbidden && !strings.Contains(message, ": "):
		message += ": check that the token has not ended, and that its policy has this path"
	}
	err := &Error{r.StatusCode, path + ": " + c.withTenantFlag(message)}
	if r.StatusCode >= 500 || r.StatusCode == http.StatusTooManyRequests || r.StatusCode == http.StatusPreconditionFailed {
		return fault.Unavailable("%w", err)
	}
	return fault.Refused("%w", err)
}
