package api

import (
	"context"
	"net/http"
	"net/url"
)

// The functions of this file reach the rest of OpenBao, such as its identity store or a PKI mount, with the client's
// login, retries and errors. A path has no leading /v1/.

// Read returns the data at any path in OpenBao. query may be nil.
func Read[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return get[T](ctx, endpoint{client: c, path: path}, query)
}

// Write posts body as JSON to any path in OpenBao, and returns the answer's data. With Config.RetryFor it may be sent more
// than once, so it must be harmless to repeat.
func Write[T, Body any](ctx context.Context, c *Client, path string, body Body) (T, error) {
	return post[T](ctx, endpoint{client: c, path: path}, body)
}

// List returns the names under any path in OpenBao. An empty listing is not an error.
func List(ctx context.Context, c *Client, path string) ([]string, error) {
	return names(ctx, endpoint{client: c, path: path})
}

// Delete deletes any path in OpenBao.
func Delete(ctx context.Context, c *Client, path string) error {
	return remove(ctx, endpoint{client: c, path: path})
}

// DeleteWhere is Delete for a path that takes a query, such as one version in the catalog of plugins.
func DeleteWhere(ctx context.Context, c *Client, path string, query url.Values) error {
	_, err := call[struct{}](ctx, endpoint{client: c, path: path}, http.MethodDelete, query, nil)
	return err
}

// Fetch gets a path that needs no token, such as sys/seal-status. If OpenBao refuses, the File still has its Header.
func Fetch(ctx context.Context, c *Client, path string) (File, error) {
	return fetch(ctx, endpoint{client: c, path: path}, nil)
}
