package console_test

import (
	"bytes"
	"context"
	"html"
	"io"
	"maps"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// visitor is a person at the console, with an HTTP client that keeps cookies and follows redirects, but runs no script.
type visitor struct {
	t      *testing.T
	client *http.Client
	// origin and csrf are those of the last page.
	origin, csrf string
}

// stranger has not logged in.
func (s *site) stranger(t *testing.T) *visitor {
	t.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	// Every name leads to loopback, as those under .localhost do in a browser.
	transport := &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address)
		return new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+port)
	}}
	t.Cleanup(transport.CloseIdleConnections)
	return &visitor{t: t, client: &http.Client{Jar: jar, Transport: transport}, origin: s.URL}
}

// visit logs in with a token.
func (s *site) visit(t *testing.T, token string) *visitor {
	t.Helper()
	c := s.stranger(t)
	landing := c.post("/login", url.Values{"method": {"token"}, "token": {token}})
	require.NotEmpty(t, c.csrf, "the login failed: %s", landing.Text())
	return c
}

// get takes a path, or a whole URL.
func (c *visitor) get(path string) *page {
	c.t.Helper()
	return c.send(c.request(http.MethodGet, path, "", nil))
}

// post sends a form, with the CSRF token unless the form has one.
func (c *visitor) post(path string, form url.Values) *page {
	c.t.Helper()
	all := url.Values{"csrf": {c.csrf}}
	maps.Copy(all, form)
	return c.send(c.request(http.MethodPost, path, "application/x-www-form-urlencoded", strings.NewReader(all.Encode())))
}

// upload is post, with a file.
func (c *visitor) upload(path string, form url.Values, content string) *page {
	c.t.Helper()
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	require.NoError(c.t, parts.WriteField("csrf", c.csrf))
	for name, values := range form {
		for _, value := range values {
			require.NoError(c.t, parts.WriteField(name, value))
		}
	}
	file, err := parts.CreateFormFile("file", "upload")
	require.NoError(c.t, err)
	_, err = io.WriteString(file, content)
	require.NoError(c.t, err)
	require.NoError(c.t, parts.Close())
	return c.send(c.request(http.MethodPost, path, parts.FormDataContentType(), &body))
}

func (c *visitor) request(method, path, contentType string, body io.Reader) *http.Request {
	c.t.Helper()
	if strings.HasPrefix(path, "/") {
		path = c.origin + path
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, path, body)
	require.NoError(c.t, err)
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	return request
}

var csrfInput = regexp.MustCompile(`name="csrf" value="([^"]+)"`)

func (c *visitor) send(request *http.Request) *page {
	c.t.Helper()
	response, err := c.client.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	last := response.Request.URL
	if match := csrfInput.FindSubmatch(body); match != nil {
		c.origin, c.csrf = last.Scheme+"://"+last.Host, string(match[1])
	}
	return &page{t: c.t, Status: response.StatusCode, Path: last.RequestURI(), Header: response.Header, Body: string(body)}
}

// cookies returns those that the visitor would send to the console.
func (c *visitor) cookies() []*http.Cookie {
	return c.client.Jar.Cookies(c.request(http.MethodGet, "/", "", nil).URL)
}

// page is an answer, after any redirects.
type page struct {
	t      *testing.T
	Status int
	// Path has the query too.
	Path   string
	Header http.Header
	Body   string
}

var htmlTag = regexp.MustCompile(`<[^>]*>`)

// Text is the page without its tags, and with single spaces between its words.
func (p *page) Text() string {
	return strings.Join(strings.Fields(html.UnescapeString(htmlTag.ReplaceAllString(p.Body, " "))), " ")
}

// want requires the status, and each text in Text.
func (p *page) want(status int, texts ...string) *page {
	p.t.Helper()
	require.Equal(p.t, status, p.Status, "%s: %s", p.Path, p.Text())
	for _, text := range texts {
		require.Contains(p.t, p.Text(), text, p.Path)
	}
	return p
}

// lacks requires that no text is in Text, or anywhere in Body.
func (p *page) lacks(texts ...string) *page {
	p.t.Helper()
	for _, text := range texts {
		require.NotContains(p.t, p.Text(), text, p.Path)
		require.NotContains(p.t, p.Body, text, p.Path)
	}
	return p
}

// fieldError is the refusal beside a field, or "".
func (p *page) fieldError(name string) string {
	match := regexp.MustCompile(`id="error-` + regexp.QuoteMeta(name) + `"[^>]*>([^<]*)<`).FindStringSubmatch(p.Body)
	if match == nil {
		return ""
	}
	return html.UnescapeString(match[1])
}
