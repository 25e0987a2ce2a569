package cloudflare

import (
	"cmp"
	"net/url"
	"os"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// The variables are those of Cloudflare's own SDKs.
const (
	tokenVariable   = "CLOUDFLARE_API_TOKEN"
	keyVariable     = "CLOUDFLARE_API_KEY"
	emailVariable   = "CLOUDFLARE_EMAIL"
	baseURLVariable = "CLOUDFLARE_BASE_URL"

	defaultBaseURL = "https://api.cloudflare.com/client/v4"
)

// access is where the API is, and how to log in.
type access struct {
	baseURL *url.URL
	// secret is a token, or with email a global key.
	secret, email string
}

// variable drops the line end that a value keeps when it comes from a file.
func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// accessFromEnvironment prefers a token to a key. Its errors quote no value, since a secret may be in the wrong variable.
func accessFromEnvironment() (access, error) {
	baseURL, err := url.Parse(strings.TrimRight(cmp.Or(variable(baseURLVariable), defaultBaseURL), "/"))
	if err != nil || !isBaseURL(baseURL) {
		return access{}, fault.Usage("%s must be a URL with no user and no query, such as %s", baseURLVariable, defaultBaseURL)
	}
	if api.InTheClear(baseURL) {
		return access{}, fault.Usage("%s would send the credentials beyond loopback in plain HTTP: use https://", baseURLVariable)
	}

	found := access{baseURL: baseURL, secret: variable(tokenVariable)}
	used := []string{tokenVariable}
	if found.secret == "" {
		found.secret, found.email = variable(keyVariable), variable(emailVariable)
		used = []string{keyVariable, emailVariable}
	}
	for _, name := range used {
		if variable(name) == "" {
			return access{}, fault.Usage("no credentials for Cloudflare: set %s, or %s and %s", tokenVariable, keyVariable, emailVariable)
		}
		if strings.ContainsFunc(variable(name), func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }) {
			return access{}, fault.Usage("%s has a space, a quote or a character that is not ASCII: set it to the value alone", name)
		}
	}
	return found, nil
}

func isBaseURL(u *url.URL) bool {
	isHTTP := u.Scheme == "https" || u.Scheme == "http"
	return isHTTP && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(u.String(), "?#")
}
