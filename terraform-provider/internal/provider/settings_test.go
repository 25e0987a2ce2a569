package provider

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
)

// setEnvironment leaves the test with these variables, none of the user's own settings, and an empty home folder.
func setEnvironment(t *testing.T, entries string) (home string) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "BAO_") || strings.HasPrefix(name, "VAULT_") || strings.HasPrefix(name, "TENANTCTL_") {
			t.Setenv(name, "")
		}
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	for entry := range strings.FieldsSeq(entries) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return home
}

func TestTheBlocksLoginWinsOverTheEnvironments(t *testing.T) {
	text := types.StringValue
	for _, c := range []struct {
		environment string
		block       settings
		want        api.Config
	}{
		{"VAULT_TOKEN=v", settings{}, api.Config{Token: api.Secret{Text: "v"}}},
		{"VAULT_TOKEN=v BAO_TOKEN=b BAO_ROLE_ID=r", settings{}, api.Config{Token: api.Secret{Text: "b"}}},
		{"BAO_TOKEN=b", settings{Token: text("t\r\n")}, api.Config{Token: api.Secret{Text: "t"}}},
		{"BAO_TOKEN=b", settings{TokenFile: text("sink")}, api.Config{Token: api.Secret{File: "sink"}}},
		{
			"BAO_TOKEN=b TENANTCTL_SECRET_ID_FILE=s", settings{RoleID: text("r")},
			api.Config{RoleID: api.Secret{Text: "r"}, SecretID: api.Secret{File: "s"}},
		},
		{"BAO_TOKEN=b", settings{KubernetesRole: text("k")}, api.Config{Kubernetes: api.Kubernetes{Role: "k"}}},
		{"BAO_ROLE_ID=r", settings{KubernetesRole: text("k")}, api.Config{Kubernetes: api.Kubernetes{Role: "k"}}},
		{"BAO_ROLE_ID=r TENANTCTL_KUBERNETES_ROLE=k", settings{}, api.Config{RoleID: api.Secret{Text: "r"}}},
		{
			"TENANTCTL_KUBERNETES_ROLE=k TENANTCTL_KUBERNETES_MOUNT=m", settings{},
			api.Config{Kubernetes: api.Kubernetes{Role: "k", Mount: "m"}},
		},
		{"", settings{}, api.Config{}},
	} {
		t.Run(c.environment, func(t *testing.T) {
			setEnvironment(t, c.environment)
			var got api.Config
			c.block.chooseLogin(&got)
			require.Equal(t, c.want, got)
		})
	}
}

func TestWithNoOtherLoginTheSavedTokenIsUsed(t *testing.T) {
	saved := filepath.Join(setEnvironment(t, "BAO_ADDR=https://a.example/v1/,https://b.example"), ".vault-token")
	require.NoError(t, os.WriteFile(saved, []byte("t"), 0o600))
	got := settings{}.resolve()
	require.Equal(t, api.Secret{File: saved}, got.Token)
	require.Equal(t, []string{"https://a.example", "https://b.example"}, got.Addresses)
}
