package provider_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func keyBlock(arguments ...string) string {
	return "resource \"tenantzone_key\" \"it\" {\n " + strings.Join(arguments, "\n ") + "\n}\n"
}

// tenantReads reads from the engine without the provider.
func (w *world) tenantReads(path string) *stack.Response {
	w.t.Helper()
	answer, err := w.tenant.Read(w.t.Context(), path)
	require.NoError(w.t, err)
	return answer
}

func TestAKeyWorksIgnoresSpellingAndMendsDrift(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.declare(keyBlock(`name = "DHCP"`, `names = ["*.LAN", "www"]`, `types = ["a", "TYPE16"]`, `algorithm = "HMAC-SHA512."`,
		`expire_records_after = "1d"`))
	w.apply(oneAdded)
	made := w.attributes("tenantzone_key.it")
	require.Equal(t, false, made["transfer"])
	require.NotContains(t, w.tofu("show"), made["secret"])
	require.NotContains(t, w.state(), w.tenant.Key.Secret)
	w.awaitFeed()
	text := func(attribute string) string { return made[attribute].(string) }
	key := stack.Key{Name: text("key_name"), Algorithm: text("algorithm"), Secret: text("secret"), File: text("key_file")}
	client := tool.NSUpdate{Server: w.server.Addr(), Key: key, TCP: true}
	client.Apply(t, w.expand("zone ZONE"), w.expand("update add www.ZONE 60 TXT hello"))
	w.zonesHold(`www.ZONE 60 TXT "hello"`)

	w.declare(keyBlock(`name = "dhcp"`, `names = ["WWW", "*.lan"]`, `types = ["TXT", "A"]`, `algorithm = "hmac-sha512"`,
		`expire_records_after = 86400`, `pool = "Default"`))
	w.planIsEmpty()
	w.asTenant("self/keys/dhcp", stack.Fields{"names": "", "transfer": true, "algorithm": "hmac-sha256"})
	w.apply(oneChanged)
	live := w.tenantReads("self/keys/dhcp")
	require.ElementsMatch(t, []string{"www", "*.lan"}, live.Strings("names"))
	require.Subset(t, live.Data, stack.Fields{"transfer": false, "key_file": made["key_file"]})

	require.NoError(t, w.tenant.Delete(t.Context(), "self/keys/dhcp"))
	w.apply(oneAdded)
	w.destroy()
	_, err := w.tenant.Read(t.Context(), "self/keys/dhcp")
	require.Equal(t, 404, stack.Status(err))
}

func TestAKeyThatExistsIsImportedAndRotatesOnlyWhenTold(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	secret := func() any { return w.attributes("tenantzone_key.it")["secret"] }
	w.declare(keyBlock(`name = "default"`))
	require.Contains(t, w.applyFails(), "import it with the ID "+w.tenant.Name+":default")
	w.importAs("tenantzone_key.it", w.tenant.Name+":default")
	w.planIsEmpty()
	require.Equal(t, w.tenant.Key.Secret, secret())

	w.declare(keyBlock(`name = "default"`, `rotation = "1"`, `rotation_overlap = "2h"`))
	w.apply(oneChanged)
	live := w.tenantReads("self/keys/default")
	require.NotEqual(t, w.tenant.Key.Secret, secret())
	require.Equal(t, live.Text("secret"), secret())
	ends, err := time.Parse(time.RFC3339, live.Text("previous_expires_at"))
	require.NoError(t, err)
	require.Equal(t, 2*time.Hour, time.Until(ends).Round(time.Hour))
	w.declare(keyBlock(`name = "default"`))
	w.planIsEmpty()

	w.declare(keyBlock(`name = "default"`, `rotation = "2"`))
	require.Contains(t, w.applyFails(), "was rotated already")
	w.declare(keyBlock(`name = "default"`, `rotation = "2"`, `rotation_overlap = 0`))
	w.apply(oneChanged)
	require.NotEqual(t, live.Text("secret"), secret())
	require.Empty(t, w.tenantReads("self/keys/default").Text("previous_expires_at"))
}
