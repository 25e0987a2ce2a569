// Package engine calls OpenBao: it logs in, tries again while the server is away, and sorts what goes wrong.
package engine

import (
	"context"
	"net/url"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/api"

	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// Fields is the body of a write.
type Fields = map[string]any

// Client is safe for concurrent use.
type Client struct {
	API      *api.Client
	settings settings.Settings

	mu     sync.Mutex
	tenant *Tenant
	door   string
	leases []string
}

// New calls nothing yet.
func New(s settings.Settings, notice func(string)) (*Client, error) {
	client, err := s.NewClient(notice)
	return Over(client, s), err
}

// Over shares the login of a client.
func Over(client *api.Client, s settings.Settings) *Client { return &Client{API: client, settings: s} }

func (c *Client) Path(below string) string { return c.API.Path(below) }

var Status = api.StatusOf

type Reply = api.File

func Read[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return api.Read[T](ctx, c.API, path, query)
}

func Write[T any](ctx context.Context, c *Client, path string, fields Fields) (T, error) {
	return api.Write[T](ctx, c.API, path, fields)
}

func List(ctx context.Context, c *Client, path string) ([]string, error) {
	return api.List(ctx, c.API, path)
}

func Delete(ctx context.Context, c *Client, path string) error { return api.Delete(ctx, c.API, path) }

func (c *Client) Fetch(ctx context.Context, path string, _ url.Values) (Reply, error) {
	return api.Fetch(ctx, c.API.WithoutRetry(), path)
}

func (c *Client) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	c.Release(ctx)
	_ = c.API.Logout(ctx)
}
