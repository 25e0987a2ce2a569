package stack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"time"

	"github.com/openbao/openbao/api/v2"
)

// Fields is the body of a write.
type Fields = map[string]any

// Client calls a host with one token. Paths are relative to its mount. It never retries.
type Client struct {
	API   *api.Client
	mount string
}

// NewClient makes a client for the paths under mount, or for all paths if mount is empty. The token may be empty.
func NewClient(addr, mount, token string) (*Client, error) {
	c, err := api.NewClient(&api.Config{
		Address:            addr,
		DisableEnvironment: true,
		HttpClient:         &http.Client{Transport: transport},
		Timeout:            time.Minute,
	})
	if err != nil {
		return nil, err
	}
	c.SetToken(token)
	return &Client{API: c, mount: mount}, nil
}

// transport uses no proxy, whatever the environment says.
var transport = &http.Transport{MaxIdleConnsPerHost: 128, IdleConnTimeout: time.Minute}

// Token is the token that the client sends.
func (c *Client) Token() string { return c.API.Token() }

// At is a client with the same token and mount that calls another node.
func (c *Client) At(n *Node) *Client {
	other, err := NewClient(n.Addr, c.mount, c.Token())
	if err != nil {
		panic(err) // The node's own client was made from this address.
	}
	return other
}

// File gets a path whose answer is not JSON.
func (c *Client) File(ctx context.Context, p string) ([]byte, error) {
	raw, err := c.API.Logical().ReadRawWithContext(ctx, path.Join(c.mount, p))
	if raw != nil {
		defer raw.Body.Close()
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(raw.Body)
}

// Read gets a path. Each query is one parameter, as name and value.
func (c *Client) Read(ctx context.Context, p string, query ...[2]string) (*Response, error) {
	return c.do(ctx, http.MethodGet, p, nil, query)
}

// List returns the keys under a path; none if the host answers 404.
func (c *Client) List(ctx context.Context, p string, query ...[2]string) ([]string, error) {
	resp, err := c.do(ctx, http.MethodGet, p, nil, append([][2]string{{"list", "true"}}, query...))
	if Status(err) == http.StatusNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return resp.Strings("keys"), nil
}

// Write posts fields to a path.
func (c *Client) Write(ctx context.Context, p string, fields Fields) (*Response, error) {
	if fields == nil {
		fields = Fields{}
	}
	return c.do(ctx, http.MethodPut, p, fields, nil)
}

// Delete deletes a path.
func (c *Client) Delete(ctx context.Context, p string) error {
	_, err := c.do(ctx, http.MethodDelete, p, nil, nil)
	return err
}

func (c *Client) do(ctx context.Context, method, p string, body Fields, query [][2]string) (*Response, error) {
	req := c.API.NewRequest(method, path.Join("/v1", c.mount)+"/"+p)
	for _, q := range query {
		req.Params.Add(q[0], q[1])
	}
	if body != nil {
		if err := req.SetJSONBody(body); err != nil {
			return nil, err
		}
	}
	raw, err := c.API.RawRequestWithContext(ctx, req) // not Logical, which hides a 404 and its message
	if raw != nil {
		defer raw.Body.Close()
	}
	if err != nil {
		return nil, err
	}
	secret, err := api.ParseSecret(raw.Body)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, p, err)
	}
	if secret == nil {
		secret = &api.Secret{}
	}
	return &Response{Secret: secret}, nil
}

// Status is the HTTP status of a refused call, or 0 for any other error and for nil.
func Status(err error) int {
	if refusal, ok := errors.AsType[*api.ResponseError](err); ok {
		return refusal.StatusCode
	}
	return 0
}

// Response is a host's answer. It is never nil without an error.
type Response struct{ *api.Secret }

// Text is a string field, or "" if there is none.
func (r *Response) Text(field string) string {
	text, _ := r.Data[field].(string)
	return text
}

// Strings is the strings of a list field.
func (r *Response) Strings(field string) []string {
	items, _ := r.Data[field].([]any)
	var texts []string
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// Decode fills a struct from the answer's fields, by its JSON tags.
func Decode[T any](r *Response) (T, error) {
	var value T
	encoded, err := json.Marshal(r.Data)
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(encoded, &value)
}
