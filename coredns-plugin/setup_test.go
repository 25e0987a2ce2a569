package tenantzone

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/coredns/caddy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/openbao"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/etcdstore"
)

func parseText(text string) (settings, error) {
	s, _, err := parse(caddy.NewTestController("dns", text))
	if err != nil {
		return s, err
	}
	return s, s.check()
}

const minimal = "openbao https://bao:8200\ntoken_file /token\ndata_dir /data\n"

func TestEveryPropertyIsRead(t *testing.T) {
	s, err := parseText("tenantzone {\r\n OpenBao https://bao:8200/v1/ https://two https://bao:8200 # the cluster\r\n\r\n" +
		" approle /role /secret edge\r\n" +
		`data_dir "/my data"` + "\r\n mount /a/pki/\n namespace site\n ca_cert /ca\n pools in out\n refresh 5s\n persist_keys OFF\n" +
		"etcd HTTPS://one/ https://[::1]:12379\n etcd_prefix /dns/a/\n" +
		" etcd_ca_cert /eca\n etcd_cert /ec /ek\n etcd_user dns /pw\n fast_path off\n" +
		"cookies /secret\n rate_limit 20\n rate_limit_slip 0\n rate_limit_prefixes /32 64\n rate_limit_exempt 10.0.0.0/8 ::1\n}")
	require.NoError(t, err)
	assert.Equal(t, settings{
		etcd: etcdstore.Config{
			Endpoints: "https://one:2379 https://[::1]:12379", Prefix: "/dns/a",
			CACert: "/eca", Cert: "/ec", Key: "/ek", User: "dns", PasswordFile: "/pw",
		},
		openbao: openbao.Config{
			Addresses: "https://bao:8200 https://two", Namespace: "site", CACert: "/ca",
			AppRoleMount: "edge", RoleIDFile: "/role", SecretIDFile: "/secret",
		},
		mount: "a/pki", pools: "in out", refresh: 5 * time.Second, dataDir: "/my data",
		guard: guardSettings{cookies: true, secretFile: "/secret", rate: 20,
			tuning: limitTuning{ipv4Bits: 32, ipv6Bits: 64, exempt: "10.0.0.0/8 ::1"}},
	}, s)
}

func TestABadCorefileNamesTheCauseAndTheMend(t *testing.T) {
	for body, want := range map[string]string{
		"token_file /t\ndata_dir /d":      "openbao is missing",
		"openbao http://b\ntoken_file /t": "data_dir is missing",
		"openbao http://b\ndata_dir /d":   "token_file, approle or kubernetes",
		"openbao http://a, http://b":      "no commas",
		"openbao http://a b:8200":         "such as https://",
		"openbao bao:8200":                "such as https://",
		"openbao https://me:hunter2@b":    "no user",
		minimal + "approle /r /s":         "exactly one",
		minimal + "kubernetes dns":        "exactly one",
		minimal + "kubernetes":            "write it as: kubernetes ROLE [TOKEN_FILE [AUTH_MOUNT]]",
		minimal + "kubernetes a /t ../x":  "not a path",
		minimal + "approle /r":            "write it as: approle ROLE_ID_FILE SECRET_ID_FILE",
		minimal + "data_dir /again":       "given twice",
		minimal + "zones a":               `unknown property "zones": use allow_plain_http, approle, ca_cert`,
		minimal + "refresh 1":             "such as 10s",
		minimal + "refresh 0s":            "10ms or more",
		minimal + "pools a,b":             "with spaces between",
		minimal + "pools a a":             "repeated",
		minimal + "mount ../sys":          "not a path",
		minimal + "persist_keys no":       "neither on nor off",
		minimal + "}\ntenantzone {\nx y":  "once",

		minimal + "etcd one:2379":                     "such as https://etcd1",
		minimal + "etcd https://me:hunter2@one":       "no user",
		minimal + "etcd http://one https://two":       "all be https",
		minimal + "etcd http://one,http://two":        "no commas",
		minimal + "etcd_prefix /dns":                  "etcd is missing",
		minimal + "etcd http://one\netcd_prefix /":    "not a path",
		minimal + "etcd http://one\netcd_ca_cert /ca": "need https",

		minimal + "cookies off":                                     "leave the line out",
		minimal + "cookies " + strings.Repeat("a1", 16):             "a file that holds the secret",
		minimal + "rate_limit 0":                                    "from 1 to 1000000",
		minimal + "rate_limit 20/s":                                 "not a whole number",
		minimal + "rate_limit 20 2":                                 "write it as: rate_limit RESPONSES_PER_SECOND",
		minimal + "rate_limit_slip 11":                              "from 0 to 10",
		minimal + "rate_limit_slip 1":                               "rate_limit is missing",
		minimal + "rate_limit_prefixes 56 24":                       "from 1 to 32",
		minimal + "rate_limit_exempt ::1,::2":                       "with spaces between",
		minimal + "rate_limit_exempt ::ffff:10.0.0.1":               "such as 192.0.2.0/24",
		minimal + "rate_limit_exempt" + strings.Repeat(" ::1", 257): "more than 256",
	} {
		_, err := parseText("tenantzone {\n" + body + "\n}")
		require.ErrorContains(t, err, want, body)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestPlainHTTPBeyondLoopbackMustBeAllowed(t *testing.T) {
	const rest = "\ntoken_file /token\ndata_dir /data\n"
	for urls, inTheClear := range map[string]bool{
		"http://127.0.0.1:8200": false, "http://127.8.0.1 http://[::1]:8200 HTTP://localhost": false, "https://bao.example.net": false,
		"http://192.0.2.1:8200": true, "https://one HTTP://two": true, "http://0.0.0.0": true,
		"http://127.0.0.1.example.net": true, "http://localhost.example.net": true,
	} {
		_, err := parseText("tenantzone {\nopenbao " + urls + rest + "}")
		if inTheClear {
			require.ErrorContains(t, err, "add allow_plain_http", urls)
			_, err = parseText("tenantzone {\nopenbao " + urls + rest + "allow_plain_http\n}")
		}
		require.NoError(t, err, urls)
	}
}

func TestTheReadmesExamplesParse(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	require.NoError(t, err)
	_, examples, _ := strings.Cut(string(readme), "## Examples")
	directives := regexp.MustCompile(`(?s)tenantzone \{.*?\}`).FindAllString(examples, -1)
	require.NotEmpty(t, directives)
	for _, directive := range directives {
		_, err := parseText(directive)
		assert.NoError(t, err, directive)
	}
}

func TestTheRulesKnowNothingOfCoreDNSOrOpenBao(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./internal/update", "./internal/tsig", "./internal/journal",
		"./internal/cookie", "./internal/ratelimit").Output()
	require.NoError(t, err)
	require.Contains(t, string(deps), "internal/zone")
	assert.NotRegexp(t, `github.com/coredns|openbao|pebble`, string(deps))
}

func FuzzAcceptedSettingsAreUsable(f *testing.F) {
	f.Add("tenantzone {\n" + minimal + "mount a/b\npools a b\nfallthrough example.\nrate_limit 5\nrate_limit_exempt ::1\n}")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parseText(text); err == nil {
			require.GreaterOrEqual(t, s.refresh, minRefresh)
			require.NotRegexp(t, `(^|/)\.\.(/|$)|[?#\n]`, s.mount+"/"+s.pools+"/"+s.openbao.Namespace)
		}
	})
}
