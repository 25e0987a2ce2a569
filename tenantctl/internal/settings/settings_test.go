package settings

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
)

var ours = regexp.MustCompile(`^(BAO|VAULT|TENANTCTL|XDG)_`)

// load resolves the settings in a home of their own. environment and args are separated by spaces.
func load(t *testing.T, file, environment, args string) (Settings, error) {
	home := t.TempDir()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); ours.MatchString(name) {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", home)
	dir, err := os.UserConfigDir()
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "tenantctl"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tenantctl", "config.yaml"), []byte(file), 0o600))
	for entry := range strings.FieldsSeq(environment) {
		name, text, _ := strings.Cut(entry, "=")
		t.Setenv(name, text)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags)
	require.NoError(t, flags.Parse(strings.Fields(args)))
	return Load(flags)
}

func TestFlagsWinOverTheEnvironmentAndThatOverTheFile(t *testing.T) {
	for want, given := range map[string][2]string{
		"file": {"", ""}, "vault": {"VAULT_ADDR=vault", ""}, "bao": {"VAULT_ADDR=vault BAO_ADDR=bao", ""},
		"own": {"BAO_ADDR=bao TENANTCTL_ADDR=own", ""}, "flag": {"TENANTCTL_ADDR=own", "--addr flag"},
	} {
		s, err := load(t, "addr: file", given[0], given[1])
		require.NoError(t, err)
		assert.Equal(t, want, s.Addr)
	}
}

func TestTheLoginThatIsGivenHighestIsUsed(t *testing.T) {
	s, err := load(t, "role_id: r\nsecret_id: s", "BAO_TOKEN=t", "")
	require.NoError(t, err)
	assert.Equal(t, []api.Secret{{Text: "t"}, {}}, []api.Secret{s.Token, s.RoleID})

	s, err = load(t, "role_id: r\nsecret_id: s", "BAO_TOKEN=t", "--secret-id-file f")
	require.NoError(t, err)
	assert.Equal(t, []api.Secret{{}, {Text: "r"}, {File: "f"}}, []api.Secret{s.Token, s.RoleID, s.SecretID})
}

func TestAServiceAccountIsUsedUnlessAnotherLoginIsGivenAsHigh(t *testing.T) {
	s, err := load(t, "token: t\nkubernetes_token_file: jwt", "TENANTCTL_KUBERNETES_ROLE=web", "")
	require.NoError(t, err)
	assert.Equal(t, api.Kubernetes{Role: "web", TokenFile: filepath.Join(filepath.Dir(s.File), "jwt"), Mount: "kubernetes"}, s.Kubernetes)
	assert.False(t, s.Token.IsSet())

	s, err = load(t, "", "TENANTCTL_KUBERNETES_ROLE=web", "--role-id r")
	require.NoError(t, err)
	assert.False(t, s.Kubernetes.IsSet())
	assert.Equal(t, "r", s.RoleID.Text)
}

func TestTheFileKeepsValuesAsWritten(t *testing.T) {
	s, err := load(t, "\uFEFF---\r\n# a note\r\nTenant: no\r\nrole: 010\r\nkey-file: k\r\nzone: [a.test, b.test]\r\nmount:\r\n", "", "")
	require.NoError(t, err)
	assert.Equal(t, []string{"no", "010", "tenant-pki", filepath.Join(filepath.Dir(s.File), "k")},
		[]string{s.Tenant, s.Role, s.Mount, s.KeyFile})
	assert.Equal(t, []string{"a.test", "b.test"}, s.Zones)
}

func TestAWrongFileIsRefusedWithItsLineAndWithoutItsSecrets(t *testing.T) {
	for file, want := range map[string]string{
		"addr: a\ntokn: hunter2":    `line 2: "tokn" is not a setting`,
		"token: a\ntoken: hunter2":  "line 2: token is given twice",
		"token: [hunter2]":          "line 1: token takes plain text",
		"token=hunter2":             "line 1: this looks like TOML",
		"addr: a\n---\ntoken: hunt": "more after the first YAML document",
		"timeout: 30":               "write it like 30s",
	} {
		_, err := load(t, file, "", "")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunt")
	}
}

func FuzzTheFileGivesSettingsOrAnError(f *testing.F) {
	for _, seed := range []string{"", "---\n", "addr: &a x\nmount: *a", "zone: [a, [b]]", "a: 1\n---\n", "? [a]\n: b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		values, err := parseFile(text)
		require.True(t, err == nil || values == nil)
		for key := range values {
			require.Regexp(t, `^[a-z_.]+$`, key)
		}
	})
}
