package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	openbao "github.com/openbao/openbao/api/v2"

	"github.com/tenantzone/tenantzone/internal/backoff"
)

const (
	maxAnswerBytes = 64 << 20
	// maxSiteWideBytes is for an answer that has no pages and covers every zone, at 250 bytes or more for each.
	maxSiteWideBytes = 1 << 30
)

// endpoint is a path in OpenBao. It carries the error of a bad name in the path, so that only calls return errors.
type endpoint struct {
	client *Client
	path   string
	err    error
	// siteWide allows an answer of maxSiteWideBytes.
	siteWide bool
}

// below appends a part of the path that is fixed.
func (e endpoint) below(part string) endpoint {
	e.path += "/" + part
	return e
}

// named appends a name that the caller gave, which must not lead to another path.
func (e endpoint) named(name string) endpoint {
	next := e.below(name)
	if name == "" || strings.Contains(name, "/") {
		next.err = errorf(CodeInvalid, "%q cannot be a name under %s: give one that is not empty and has no slash", name, e.path)
	}
	return next
}

// request is one HTTP request. Its body, unless nil, is sent as JSON.
type request struct {
	method, path string
	query        url.Values
	body         any
	token        string
	siteWide     bool
}

// answer is the envelope in which OpenBao sends data of type T.
type answer[T any] struct {
	Data         T                   `json:"data"`
	Warnings     []string            `json:"warnings"`
	Auth         *openbao.SecretAuth `json:"auth"`
	LeaseID      string              `json:"lease_id"`
	LeaseSeconds Seconds             `json:"lease_duration"`
}

// File is an answer as it came.
type File struct {
	Header http.Header
	Body   []byte

	status int
}

var dotSegment = regexp.MustCompile(`(^|/)\.\.?(/|$)`)

// download sends a request to one node. The file has a Header even if the node refuses.
func download(ctx context.Context, node *openbao.Client, r request) (File, error) {
	if dotSegment.MatchString(r.path) {
		return File{}, errorf(CodeInvalid, "%q is not a path in OpenBao: check the names in it", r.path)
	}
	raw := node.NewRequest(r.method, "/v1/"+r.path)
	raw.ClientToken, raw.Params = r.token, r.query
	if r.body != nil {
		if err := raw.SetJSONBody(r.body); err != nil {
			return File{}, errorf(CodeInvalid, "the request cannot be written as JSON: %w", err)
		}
	}
	// Of the library's calls, only this one takes a token for each request.
	response, err := node.RawRequestWithContext(ctx, raw)
	if response == nil {
		return File{}, err
	}
	defer response.Body.Close()
	file := File{Header: response.Header, status: response.StatusCode}
	if err != nil {
		return file, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return file, badAnswer(r.path, errors.New(response.Status))
	}
	limit := maxAnswerBytes
	if r.siteWide {
		limit = maxSiteWideBytes
	}
	file.Body, err = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	if len(file.Body) > limit {
		return File{}, errorf(CodeBadAnswer, "%s: the answer is over %d MiB: ask for a part of it, or check the address", r.path, limit>>20)
	}
	return file, err
}

func badAnswer(path string, cause error) *Error {
	return errorf(CodeBadAnswer, "%s: the answer is not what OpenBao sends: check the address and the mount: %w", path, cause)
}

// send sends a request once, to the first node that can answer it.
func send[T any](ctx context.Context, c *cluster, r request) (answer[T], error) {
	var result answer[T]
	err := c.try(ctx, r.path, func(node *openbao.Client) error {
		file, err := download(ctx, node, r)
		if err != nil || file.status == http.StatusNoContent {
			return err
		}
		var decoded answer[T]
		if err := json.Unmarshal(file.Body, &decoded); err != nil {
			return badAnswer(r.path, err)
		}
		result = decoded
		return nil
	})
	return result, err
}

// call is the way of every request that needs a token: it retries, logs in, sends, and passes on the warnings.
func call[T any](ctx context.Context, e endpoint, method string, query url.Values, body any) (answer[T], error) {
	var result answer[T]
	if e.err != nil {
		return result, e.err
	}
	c := e.client
	err := c.retry(ctx, func() error {
		return c.login.withToken(ctx, func(token string) (err error) {
			result, err = send[T](ctx, c.cluster, request{method, e.path, query, body, token, e.siteWide})
			return err
		})
	})
	if c.config.OnWarning != nil {
		for _, warning := range result.Warnings {
			c.config.OnWarning(warning)
		}
	}
	return result, err
}

// retry waits out a full queue however short RetryFor is, since the engine has then done nothing with the request.
func (c *Client) retry(ctx context.Context, try func() error) error {
	var first sync.Once
	onRetry := func(err error) {
		if c.config.OnRetry != nil {
			first.Do(func() { c.config.OnRetry(err) })
		}
	}
	isBusy := func(err error) bool { return CodeOf(err) == CodeBusy && !c.triesOnce }
	return backoff.Retry(ctx, c.config.RetryFor, IsTemporary, onRetry, func() error {
		return backoff.WaitOut(ctx, isBusy, onRetry, try)
	})
}

func get[T any](ctx context.Context, e endpoint, query url.Values) (T, error) {
	result, err := call[T](ctx, e, http.MethodGet, query, nil)
	return result.Data, err
}

func post[T any](ctx context.Context, e endpoint, body any) (T, error) {
	result, err := call[T](ctx, e, http.MethodPost, nil, body)
	return result.Data, err
}

func remove(ctx context.Context, e endpoint) error {
	_, err := call[struct{}](ctx, e, http.MethodDelete, nil, nil)
	return err
}

// listing is the names under a path, in order. Some paths also describe each.
type listing[Info any] struct {
	Keys []string        `json:"keys"`
	Info map[string]Info `json:"key_info"`
}

func (l listing[Info]) entries() []Info {
	entries := make([]Info, len(l.Keys))
	for i, key := range l.Keys {
		entries[i] = l.Info[key]
	}
	return entries
}

// list takes a query that may be empty, but not nil.
func list[Info any](ctx context.Context, e endpoint, query url.Values) (listing[Info], error) {
	query.Set("list", "true")
	page, err := get[listing[Info]](ctx, e, query)
	if failure, ok := errors.AsType[*Error](err); ok && failure.empty {
		return page, nil
	}
	return page, err
}

func names(ctx context.Context, e endpoint) ([]string, error) {
	page, err := list[struct{}](ctx, e, url.Values{})
	return page.Keys, err
}

func fetch(ctx context.Context, e endpoint, query url.Values) (File, error) {
	if e.err != nil {
		return File{}, e.err
	}
	var file File
	err := e.client.retry(ctx, func() error {
		return e.client.cluster.try(ctx, e.path, func(node *openbao.Client) (err error) {
			file, err = download(ctx, node, request{method: http.MethodGet, path: e.path, query: query})
			return err
		})
	})
	return file, err
}
