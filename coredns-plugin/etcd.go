package tenantzone

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/etcdstore"
)

const defaultEtcdPrefix = "/tenantzone"

func etcdProperties(c *etcdstore.Config, file func(path string, to *string) error) map[string]property {
	return map[string]property{
		"etcd": {"URL...", 1, -1, func(a []string) error { return parseEndpoints(a, &c.Endpoints) }},
		"etcd_prefix": {"PREFIX", 1, 1, func(a []string) error {
			c.Prefix = strings.TrimRight(a[0], "/")
			if !apiPath.MatchString(strings.TrimPrefix(c.Prefix, "/")) {
				return fmt.Errorf("%q is not a path, such as %s", a[0], defaultEtcdPrefix)
			}
			return nil
		}},
		"etcd_ca_cert": {"FILE", 1, 1, func(a []string) error { return file(a[0], &c.CACert) }},
		"etcd_cert": {
			"CERT_FILE KEY_FILE", 2, 2, func(a []string) error { return errors.Join(file(a[0], &c.Cert), file(a[1], &c.Key)) },
		},
		"etcd_user": {"NAME PASSWORD_FILE", 2, 2, func(a []string) error {
			c.User = a[0]
			return file(a[1], &c.PasswordFile)
		}},
	}
}

// parseEndpoints does not repeat a text, which may hold a password.
func parseEndpoints(texts []string, to *string) error {
	var endpoints []string
	var scheme string
	for _, text := range texts {
		u, err := url.Parse(text)
		switch {
		case strings.Contains(text, ","):
			return errors.New("put spaces between the URLs, and no commas")
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil ||
			strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "":
			return errors.New("give a URL with no user or path, such as https://etcd1.example.net:2379")
		case scheme != "" && u.Scheme != scheme:
			return errors.New("the URLs must all be https, or all http")
		case u.Port() == "":
			u.Host = net.JoinHostPort(u.Hostname(), "2379")
		}
		scheme, endpoints = u.Scheme, append(endpoints, u.Scheme+"://"+u.Host)
	}
	*to = strings.Join(endpoints, " ")
	return nil
}

func checkEtcd(c etcdstore.Config) error {
	switch {
	case c.Endpoints == "" && c != defaults.etcd:
		return errors.New("etcd is missing, so the lines that tune it do nothing: add one with its members' URLs")
	case c.CACert+c.Cert != "" && !strings.HasPrefix(c.Endpoints, "https:"):
		return errors.New("etcd_ca_cert and etcd_cert need https URLs in etcd")
	}
	return nil
}
