// Package lxd reads the machines of LXD or Incus through the REST API that they share.
package lxd

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
)

const (
	requestTimeout = time.Minute
	maxAnswer      = 128 << 20
	// These bound the memory of a decoded answer, in which an object of two bytes can take hundreds.
	maxObjects, maxValues = 600_000, 4_000_000
)

// Client reaches one daemon. It only reads.
type Client struct {
	place string // the socket's path, or the URL
	base  string
	http  *http.Client
}

func newClient(place, base string, transport *http.Transport) *Client {
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{place: place, base: base, http: &http.Client{Transport: transport, CheckRedirect: noRedirect}}
}

// NewClient is a client of the daemon at address, or at socket, or else at the socket that it finds. It does not connect yet.
func NewClient(socket, address string, files Files) (*Client, error) {
	switch {
	case address != "":
		return Remote(address, files)
	case files != Files{}:
		return nil, fault.Usage("--client-cert, --client-key and --server-cert need --url")
	case socket != "":
		return Local(socket)
	}
	socket, err := findSocket(os.Getenv, usualSockets)
	if err != nil {
		return nil, err
	}
	return Local(socket)
}

// get returns the metadata of the answer to path, which lies under /1.0.
func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	var result T
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+"/1.0/"+path+"?"+query.Encode(), nil)
	if err != nil {
		return result, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return result, c.connectionError(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if err != nil {
		return result, c.connectionError(err)
	}
	if err := decode(response.StatusCode, body, &result); err != nil {
		return result, fmt.Errorf("reading %s from %s: %w", path, c.place, err)
	}
	return result, nil
}

// decode takes nothing but the API's own success for an answer: anything else would read as "no machines".
func decode[T any](status int, body []byte, result *T) error {
	if len(body) > maxAnswer {
		return fmt.Errorf("the answer is over %d MiB", maxAnswer>>20)
	}
	if bytes.Count(body, []byte("{")) > maxObjects || bytes.Count(body, []byte(",")) > maxValues {
		return fmt.Errorf("the answer has over %d objects or %d values: spread the instances over more projects", maxObjects, maxValues)
	}
	var answer struct {
		Type     string  `json:"type"`
		Error    string  `json:"error"`
		Metadata present `json:"metadata"`
	}
	err := json.Unmarshal(body, &answer)
	switch {
	case status >= http.StatusInternalServerError:
		return fault.Unavailable("status %d %q", status, answer.Error)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fault.Refused("status %d %q; have the daemon trust this client for the project", status, answer.Error)
	case answer.Type == "error":
		return fault.Refused("status %d %q", status, answer.Error)
	case err != nil || status != http.StatusOK || answer.Type != "sync" || !bool(answer.Metadata):
		return fmt.Errorf("the answer (status %d) is not that of LXD or Incus", status)
	}
	return json.Unmarshal(body, &struct {
		Metadata *T `json:"metadata"`
	}{result})
}

// present says that a JSON object has a field. Unlike a json.RawMessage, it keeps no copy.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

func (c *Client) connectionError(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fault.Refused("cannot open %s: %w; run as a member of the group that owns it, such as lxd or incus-admin", c.place, err)
	case errors.Is(err, errNotPinned):
		return fault.Refused("%s: %w", c.place, err)
	case unverified:
		return fault.Refused("%s: %w; give the daemon's server.crt with --server-cert", c.place, err)
	}
	return fault.Unavailable("cannot reach LXD or Incus at %s: %w", c.place, err)
}
