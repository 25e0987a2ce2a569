// Package settings finds each setting in the flags, then in the environment, then in one file.
package settings

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
)

// Settings says where the servers are, and who is asking.
type Settings struct {
	Addr, Mount, Namespace, CACert string
	// At most one of Token, RoleID and Kubernetes is set.
	Token, RoleID, SecretID api.Secret
	AuthMount               string
	Kubernetes              api.Kubernetes

	// Provider keeps the zones. ZoneIDs choose among those of its zones that share a name.
	Provider Provider
	ZoneIDs  []string
	FreeIPA  IPA

	Tenant, Role, Key string
	KeyFile, Server   string
	Zones             []string

	// Resolver is host[:port], "none", or empty for the machine's own.
	Resolver string

	DHCP DHCP

	StateDir string
	// Timeout is how long a server that is away is tried again.
	Timeout time.Duration
	// File is the configuration file that was read, or empty.
	File string
}

// Origin is Addr without the /v1 or the slashes that a user may have put at its end.
func (s Settings) Origin() string { return strings.TrimSuffix(strings.TrimRight(s.Addr, "/"), "/v1") }

// DHCP is for dnsmasq's script, which gets no flags.
type DHCP struct{ Owner, Subdomain, TTL, Certs, Exec string }

// option is one setting. Its name is the flag's, and with _ for - the file's key and the end of its variables.
// One without help has no flag.
type option struct {
	name, fallback, help string
	// openbao is the end of its BAO_ and VAULT_ variables, if it has them.
	openbao string
	// variable is one more variable, by which other programs know the setting.
	variable string
	path     bool
}

var options = []option{
	{name: "addr", openbao: "ADDR", help: "OpenBao's `URL`"},
	{name: "mount", fallback: "tenant-pki", help: "`path` of the engine"},
	{name: "namespace", openbao: "NAMESPACE", help: "OpenBao's `namespace`"},
	{name: "ca-cert", openbao: "CACERT", path: true, help: "PEM `file` to trust for OpenBao"},
	{name: "token", openbao: "TOKEN", help: "OpenBao `token`; other users can see a flag, so prefer the variable"},
	{name: "token-file", path: true, help: "`file` with the token"},
	{name: "role-id", openbao: "ROLE_ID", help: "AppRole's role `ID`"},
	{name: "role-id-file", path: true, help: "`file` with the role ID"},
	{name: "secret-id", openbao: "SECRET_ID", help: "AppRole's secret `ID`"},
	{name: "secret-id-file", path: true, help: "`file` with the secret ID"},
	{name: "auth-mount", fallback: "approle", help: "`path` of the AppRole method"},
	{name: "kubernetes-role", help: "log in by the pod's service account, with this `role` of the kubernetes method"},
	{name: "kubernetes-token-file", path: true, help: "`file` with the service account's token (default: the pod's own)"},
	{name: "kubernetes-mount", fallback: "kubernetes", help: "`path` of the kubernetes method"},
	{name: "tenant", help: "the tenant's `name`, for a caller that is in several or is the operator"},
	{name: "role", help: "the role's `name`, for a workload that has several"},
	{name: "key", fallback: "default", help: "`name` of the tenant's key to use"},
	{name: "key-file", path: true, help: "TSIG key `file`: with --server, DNS commands need no OpenBao"},
	{name: "server", help: "DNS server to update, as `host[:port]`"},
	{name: "zone", help: "`zone` of relative names; after commas, the key's other zones"},
	{name: "provider", fallback: string(RFC2136), help: "`name` of what keeps the zones: rfc2136, route53, cloudflare or freeipa"},
	{name: "zone-id", help: "the provider's `ID` of a zone whose name several have; after commas, those of other zones"},
	{name: "ipa-server", variable: "IPA_HOST", help: "FreeIPA server's `host` (default: as in /etc/ipa/default.conf)"},
	{name: "ipa-ca-cert", path: true, help: "PEM `file` to trust for FreeIPA (default: /etc/ipa/ca.crt, or the system's CAs)"},
	{name: "ipa-user", variable: "IPA_USER", help: "FreeIPA `user` whose password is in $IPA_PASS or a file; none for a Kerberos ticket"},
	{name: "ipa-password-file", path: true, help: "`file` with the FreeIPA user's password"},
	{name: "resolver", help: "resolver that status and doctor ask, as `host[:port]`, or none (default: as in /etc/resolv.conf)"},
	{name: "state-dir", path: true,
		help: "`directory` for what tenantctl remembers (default /var/lib/tenantctl, or ~/.local/state/tenantctl)"},
	{name: "timeout", fallback: "30s", help: "how long to keep trying a server that is away (`duration`)"},
	{name: "dhcp-owner"}, {name: "dhcp-subdomain"}, {name: "dhcp-ttl"}, {name: "dhcp-certs", path: true}, {name: "dhcp-exec"},
}

func (o option) key() string { return strings.ReplaceAll(o.name, "-", "_") }

func (o option) variables() []string {
	own := []string{"TENANTCTL_" + strings.ToUpper(o.key())}
	if o.variable != "" {
		own = append(own, o.variable)
	}
	if o.openbao == "" {
		return own
	}
	return append(own, "BAO_"+o.openbao, "VAULT_"+o.openbao)
}

// AddFlags declares the flags that Load reads.
func AddFlags(flags *pflag.FlagSet) {
	flags.String("config", "", "settings `file` (default ~/.config/tenantctl/config.yaml, or /etc/tenantctl/config.yaml)")
	for _, o := range options {
		if o.openbao != "" {
			o.help += " [$BAO_" + o.openbao + "]"
		}
		if o.variable != "" {
			o.help += " [$" + o.variable + "]"
		}
		if o.help != "" {
			flags.String(o.name, o.fallback, o.help)
		}
	}
}

// layer is where a value came from. A higher one wins.
type layer int

const (
	unset layer = iota
	fromFile
	fromEnvironment
	fromFlag
)

type value struct {
	text string
	from layer
}

// Load resolves the settings.
func Load(flags *pflag.FlagSet) (Settings, error) {
	path, file, err := findFile(cmp.Or(flags.Lookup("config").Value.String(), os.Getenv("TENANTCTL_CONFIG")))
	if err != nil {
		return Settings{}, err
	}
	values := map[string]value{}
	for _, o := range options {
		values[o.name] = o.resolve(flags, path, file)
	}
	text := func(name string) string { return values[name].text }
	s := Settings{
		Addr: text("addr"), Mount: strings.Trim(text("mount"), "/"), Namespace: text("namespace"), CACert: text("ca-cert"),
		AuthMount: strings.Trim(text("auth-mount"), "/"), Tenant: text("tenant"), Role: text("role"), Key: text("key"),
		KeyFile: text("key-file"), Server: text("server"), StateDir: cmp.Or(text("state-dir"), defaultStateDir()), File: path,
		Zones:    splitList(text("zone")),
		ZoneIDs:  splitList(text("zone-id")),
		Resolver: text("resolver"),
		DHCP:     DHCP{text("dhcp-owner"), text("dhcp-subdomain"), text("dhcp-ttl"), text("dhcp-certs"), text("dhcp-exec")},
	}
	if s.Timeout, err = time.ParseDuration(text("timeout")); err != nil || s.Timeout < 0 {
		return s, fault.Usage("timeout: %q is not a duration: write it like 30s or 5m", text("timeout"))
	}
	s.chooseLogin(values)
	s.FreeIPA = loadIPA(values)
	s.Provider, err = parseProvider(text("provider"))
	s.dropOverriddenZones(values, file)
	return s, err
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

func (o option) resolve(flags *pflag.FlagSet, path string, file map[string]string) value {
	if flag := flags.Lookup(o.name); flag != nil && flag.Changed {
		return value{flag.Value.String(), fromFlag}
	}
	for _, name := range o.variables() {
		if text := strings.TrimSpace(os.Getenv(name)); text != "" {
			return value{text, fromEnvironment}
		}
	}
	text := file[o.key()]
	switch {
	case text == "":
		return value{o.fallback, unset}
	case o.path && !filepath.IsAbs(text):
		text = filepath.Join(filepath.Dir(path), text)
	}
	return value{text, fromFile}
}

// chooseLogin takes the way to log in that was given in the highest layer. In a tie the token is first, and the AppRole next.
func (s *Settings) chooseLogin(values map[string]value) {
	secret := func(name string) (api.Secret, layer) {
		direct, file := values[name], values[name+"-file"]
		if file.from > direct.from {
			return api.Secret{File: file.text}, file.from
		}
		return api.Secret{Text: direct.text}, direct.from
	}
	token, tokenFrom := secret("token")
	roleID, roleFrom := secret("role-id")
	secretID, secretFrom := secret("secret-id")
	kubernetesRole := values["kubernetes-role"]
	othersFrom := unset
	if token.IsSet() {
		othersFrom = tokenFrom
	}
	if roleID.IsSet() {
		othersFrom = max(othersFrom, roleFrom, secretFrom)
	}
	switch {
	case kubernetesRole.text != "" && kubernetesRole.from > othersFrom:
		s.Kubernetes = api.Kubernetes{
			Role: kubernetesRole.text, TokenFile: values["kubernetes-token-file"].text, Mount: values["kubernetes-mount"].text,
		}
	case roleID.IsSet() && (!token.IsSet() || max(roleFrom, secretFrom) > tokenFrom):
		s.RoleID, s.SecretID = roleID, secretID
	case token.IsSet():
		s.Token = token
	default: // where "bao login" leaves it
		if home, err := os.UserHomeDir(); err == nil && exists(filepath.Join(home, ".vault-token")) {
			s.Token.File = filepath.Join(home, ".vault-token")
		}
	}
}

func defaultStateDir() string {
	if platform.Windows {
		local, err := os.UserCacheDir() // It is %LocalAppData%, which is not only for caches.
		if err != nil {
			return ""
		}
		return filepath.Join(local, "tenantctl")
	}
	home, err := os.UserHomeDir()
	if os.Geteuid() == 0 || err != nil {
		return "/var/lib/tenantctl"
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "tenantctl")
}
