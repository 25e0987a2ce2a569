// Package tenantzone is a CoreDNS plugin that serves the zones of tenants who are onboarded in OpenBao, and takes each
// tenant's signed updates for its own zones only. README.md is its manual.
package tenantzone

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/pkg/fall"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/caddyhook"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/openbao"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/etcdstore"
)

const (
	pluginName = "tenantzone"
	minRefresh = 10 * time.Millisecond
)

func init() { plugin.Register(pluginName, setup) }

// settings are the same for every server block of a Corefile.
type settings struct {
	openbao     openbao.Config
	mount       string
	pools       string // separated by spaces, so that settings compare with ==
	refresh     time.Duration
	dataDir     string
	persistKeys bool
	fastPath    bool
	guard       guardSettings
	etcd        etcdstore.Config
	http        httpSettings
}

var defaults = settings{
	mount: "tenant-pki", pools: "default", refresh: 10 * time.Second, persistKeys: true, fastPath: true,
	guard: guardSettings{tuning: defaultTuning}, etcd: etcdstore.Config{Prefix: defaultEtcdPrefix},
}

type backendKey struct{}

func setup(c *caddy.Controller) error {
	if err := configure(c); err != nil {
		return plugin.Error(pluginName, err)
	}
	return nil
}

func configure(c *caddy.Controller) error {
	if i := slices.Index(dnsserver.Directives, "cache"); i >= 0 && i < slices.Index(dnsserver.Directives, pluginName) {
		return errors.New("this build runs cache before tenantzone, which would serve stale records: " +
			"list tenantzone just above cache in plugin.cfg")
	}
	s, next, err := parse(c)
	if err != nil {
		return err
	}
	b, shared := c.Get(backendKey{}).(*backend)
	switch {
	case !shared:
		if err := s.check(); err != nil {
			return c.Err(err.Error())
		}
		guard, err := s.guard.open()
		if err != nil {
			return c.Err(err.Error())
		}
		caddyhook.Protect(c, guard)
		if !s.fastPath {
			caddyhook.DisableFastPath(c)
		}
		b = &backend{settings: s}
		c.Set(backendKey{}, b)
	case s != defaults && s != b.settings:
		return c.Err("all server blocks share one store, one feed and the same limits: leave out all but fallthrough here, " +
			"or repeat the first block's settings")
	}
	caddyhook.Claim(c, b)
	block := dnsserver.GetConfig(c)
	block.AddPlugin(func(h plugin.Handler) plugin.Handler {
		return &handler{backend: b, block: block, fall: next, next: h}
	})
	return nil
}

// property is one line of the directive's block.
type property struct {
	usage    string
	min, max int // arguments; max is -1 for any number
	set      func(args []string) error
}

func parse(c *caddy.Controller) (settings, fall.F, error) {
	s := defaults
	var next fall.F
	properties := s.properties(dnsserver.GetConfig(c).Root)
	properties["fallthrough"] = property{"[ZONE...]", 0, -1, func(args []string) error {
		next.SetZonesFromArgs(args)
		return nil
	}}

	c.Next()
	if len(c.RemainingArgs()) > 0 {
		return s, next, c.Err("tenantzone takes no arguments: its zones come from OpenBao")
	}
	seen := map[string]bool{}
	for c.NextBlock() {
		name := strings.ToLower(c.Val())
		p, known := properties[name]
		args := c.RemainingArgs()
		switch {
		case !known:
			return s, next, c.Errf("unknown property %q: use %s", name, strings.Join(slices.Sorted(maps.Keys(properties)), ", "))
		case seen[name]:
			return s, next, c.Errf("%s is given twice: keep one", name)
		case len(args) < p.min || p.max >= 0 && len(args) > p.max || slices.Contains(args, ""):
			return s, next, c.Errf("write it as: %s", strings.TrimSpace(name+" "+p.usage))
		}
		seen[name] = true
		if err := p.set(args); err != nil {
			return s, next, c.Errf("%s: %v", name, err)
		}
	}
	if c.Next() {
		return s, next, plugin.ErrOnce
	}
	return s, next, nil
}

var (
	poolName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	apiPath  = regexp.MustCompile(`^[\w-][\w.@+-]*(/[\w-][\w.@+-]*)*$`)
)

// properties returns the setters of s. Relative paths start at root, which the root plugin sets.
func (s *settings) properties(root string) map[string]property {
	file := func(path string, to *string) (err error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
		*to, err = filepath.Abs(path)
		return err
	}
	path := func(text string, to *string) error {
		*to = strings.Trim(text, "/")
		if !apiPath.MatchString(*to) {
			return fmt.Errorf("%q is not a path in OpenBao, such as tenant-pki", text)
		}
		return nil
	}
	bao := &s.openbao
	all := map[string]property{
		"openbao":    {"URL...", 1, -1, func(a []string) error { return parseAddresses(a, &bao.Addresses) }},
		"token_file": {"FILE", 1, 1, func(a []string) error { return file(a[0], &bao.TokenFile) }},
		"ca_cert":    {"FILE", 1, 1, func(a []string) error { return file(a[0], &bao.CACert) }},
		"data_dir":   {"DIRECTORY", 1, 1, func(a []string) error { return file(a[0], &s.dataDir) }},
		"mount":      {"PATH", 1, 1, func(a []string) error { return path(a[0], &s.mount) }},
		"namespace":  {"NAMESPACE", 1, 1, func(a []string) error { return path(a[0], &bao.Namespace) }},
		"approle": {"ROLE_ID_FILE SECRET_ID_FILE [AUTH_MOUNT]", 2, 3, func(a []string) error {
			a = append(a, "approle")
			return errors.Join(file(a[0], &bao.RoleIDFile), file(a[1], &bao.SecretIDFile), path(a[2], &bao.AppRoleMount))
		}},
		"kubernetes": {"ROLE [TOKEN_FILE [AUTH_MOUNT]]", 1, 3, func(a []string) error {
			login := &bao.Kubernetes
			login.Role = a[0]
			omitted := []string{api.DefaultKubernetesTokenFile, "kubernetes"}[len(a)-1:]
			a = append(a, omitted...)
			return errors.Join(file(a[1], &login.TokenFile), path(a[2], &login.Mount))
		}},
		"pools": {"POOL...", 1, -1, func(a []string) error {
			for i, name := range a {
				if !poolName.MatchString(name) || slices.Contains(a[:i], name) {
					return fmt.Errorf("%q is repeated or is not a pool's name: list lower-case labels, with spaces between", name)
				}
			}
			s.pools = strings.Join(a, " ")
			return nil
		}},
		"refresh": {"DURATION", 1, 1, func(a []string) (err error) {
			s.refresh, err = time.ParseDuration(a[0])
			if err != nil || s.refresh < minRefresh {
				return fmt.Errorf("%q is not a duration of %s or more, such as 10s", a[0], minRefresh)
			}
			return nil
		}},
		"allow_plain_http": {"", 0, 0, func([]string) error {
			bao.AllowPlainHTTP = true
			return nil
		}},
		"persist_keys": toggle(&s.persistKeys),
		"fast_path":    toggle(&s.fastPath),
	}
	maps.Copy(all, s.guard.properties(file))
	maps.Copy(all, s.http.properties(file))
	maps.Copy(all, etcdProperties(&s.etcd, file))
	return all
}

func toggle(to *bool) property {
	return property{"on|off", 1, 1, func(a []string) error {
		*to = strings.EqualFold(a[0], "on")
		if !*to && !strings.EqualFold(a[0], "off") {
			return fmt.Errorf("%q is neither on nor off", a[0])
		}
		return nil
	}}
}

// parseAddresses does not repeat a text, which may hold a password.
func parseAddresses(texts []string, to *string) error {
	var addresses []string
	for _, text := range texts {
		if strings.Contains(text, ",") {
			return errors.New("put spaces between the URLs, and no commas")
		}
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" ||
			u.Fragment != "" {
			return errors.New("give a URL with no user or query, such as https://bao.example.net:8200")
		}
		if address := strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/v1"); !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	*to = strings.Join(addresses, " ")
	return nil
}

func (s *settings) check() error {
	switch {
	case s.openbao.Addresses == "":
		return errors.New("openbao is missing: give OpenBao's URL")
	case s.dataDir == "":
		return errors.New("data_dir is missing: give the directory that keeps the records")
	case countLogins(s.openbao) != 1:
		return errors.New("give exactly one way to log in: token_file, approle or kubernetes")
	}
	return cmp.Or(checkTLS(s.openbao), s.guard.check(), checkEtcd(s.etcd), s.http.check(s.openbao.AllowPlainHTTP))
}

func countLogins(config openbao.Config) int {
	count := 0
	for _, setting := range []string{config.TokenFile, config.RoleIDFile, config.Kubernetes.Role} {
		if setting != "" {
			count++
		}
	}
	return count
}

func checkTLS(config openbao.Config) error {
	for address := range strings.FieldsSeq(config.Addresses) {
		u, err := url.Parse(address)
		if err == nil && api.InTheClear(u) && !config.AllowPlainHTTP {
			return fmt.Errorf("openbao: %s would send every tenant's secret in the clear: use https, "+
				"or add allow_plain_http if the network is already encrypted", address)
		}
	}
	return nil
}
