package publicca_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

var (
	port53  = regexp.MustCompile(`\b53\b`)
	keyRule = regexp.MustCompile(`keys/acme names='(.*)' types=TXT\n`)
)

// recipe returns a client's file and command from the manual, aimed at this world, and with the key that the manual makes.
func (w *world) recipe(client string, ca *pebble) (file, command string) {
	w.t.Helper()
	rule := keyRule.FindStringSubmatch(stacktest.Recipes(w.t, "guides/clients.md", "## lego", "")[0])
	require.NotNil(w.t, rule)
	key, code, server := w.scopedKey(rule[1]), stacktest.Recipes(w.t, "guides/clients.md", "## "+client, ""), w.server.Addr()
	file, command = code[len(code)-2], code[len(code)-1]
	// A client that is left with a default would not be talking to this test's servers.
	require.Contains(w.t, file, "10.20.99.30")
	require.Regexp(w.t, port53, file)
	require.Contains(w.t, command, "--server https://ca.example.net/directory")
	aim := func(text string) string {
		return strings.NewReplacer(
			"10.20.99.30", server.Addr().String(), "https://ca.example.net/directory", ca.directory,
			"KEY_NAME", key.Name, "=SECRET", "="+key.Secret, " SECRET", " "+key.Secret,
		).Replace(port53.ReplaceAllString(text, strconv.Itoa(int(server.Port()))))
	}
	return aim(file), aim(command)
}

func (w *world) shell(script string, env ...string) {
	w.t.Helper()
	cmd := w.command("/bin/sh", "-ec", script)
	cmd.Env = append(cmd.Env, env...)
	out, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "%s\n%s", script, out)
}

// export replaces a client's file with what tenantctl writes for it.
func (w *world) export(client, file string) {
	w.t.Helper()
	require.NoError(w.t, os.Remove(w.path(file)))
	w.ctl(0, "key export --key acme --for "+client+" --output "+file)
	require.Contains(w.t, w.read(file), strconv.Itoa(int(w.server.Addr().Port())))
}

func TestCertbotSolvesWithAKeyForChallengesOnly(t *testing.T) {
	stacktest.Tool(t, "certbot", "certbot")
	if found, _ := filepath.Glob("/usr/lib/python3/dist-packages/certbot_dns_rfc2136"); found == nil {
		stacktest.Missing(t, errors.New("certbot lacks its plugin: install it (Debian: python3-certbot-dns-rfc2136)"))
	}
	w := newWorld(t)
	ca := w.ca()
	file, command := w.recipe("certbot", ca)
	w.write("rfc2136.ini", file)
	command = strings.Replace(strings.TrimSpace(command), "seconds 10", "seconds 0", 1) +
		" --config-dir etc --work-dir work --logs-dir logs --cert-name api"
	trust := "REQUESTS_CA_BUNDLE=" + w.path("pebble.pem")
	w.shell(command, trust)

	w.export("certbot", "rfc2136.ini")
	w.shell(command+" --force-renewal", trust)
	w.verified("etc/live/api/fullchain.pem", "etc/live/api/privkey.pem", ca.root, "api", "*.api")
	require.Equal(t, 2, ca.issued())
	require.Empty(t, w.challenges("api"))
}

func TestLegoSolvesWithAKeyForChallengesOnly(t *testing.T) {
	stacktest.Tool(t, "lego", "lego")
	w := newWorld(t)
	ca := w.ca()
	file, command := w.recipe("lego", ca)
	require.Contains(t, command, "--dns.resolvers "+w.server.Addr().String()+" --dns.disable-cp")
	w.write("lego.env", file)
	env := []string{
		"LEGO_CA_CERTIFICATES=" + w.path("pebble.pem"), "LEGO_PATH=" + w.path("lego"), "RFC2136_SEQUENCE_INTERVAL=0",
		"RFC2136_POLLING_INTERVAL=1",
	}
	w.shell(command, env...)
	files := "lego/certificates/api." + zone
	w.verified(files+".crt", files+".key", ca.root, "api", "*.api")

	w.export("lego", "lego.env")
	w.shell(strings.Replace(command, "-d '*.api."+zone+"'", "", 1), env...) // It pauses for seconds at each name.
	w.verified(files+".crt", files+".key", ca.root, "api")
	require.Equal(t, 2, ca.issued())
	require.Empty(t, w.challenges("api"))
}
