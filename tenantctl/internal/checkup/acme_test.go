package checkup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

func TestHeadersAreComparedWithoutCase(t *testing.T) {
	require.Equal(t, []string{"Link", "Retry-After"}, missingHeaders([]string{"replay-nonce", "LOCATION", "Last-Modified"}))
	require.Empty(t, missingHeaders(acmeHeaders))
}

func TestAHeaderOrMountStaysOneWordOfTheCommand(t *testing.T) {
	const want = `bao secrets tune '-allowed-response-headers=X-$a' -allowed-response-headers=Link 'my pki'`
	require.Equal(t, want, tuneCommand("my pki", []string{"X-$a", "Link"}))
}

func TestTheMountsURLHoldsTheNamespace(t *testing.T) {
	c := checkup{settings: settings.Settings{Addr: "https://bao.example.net/v1/", Namespace: "east/", Mount: "pki"}}
	require.Equal(t, "https://bao.example.net/v1/east/pki", c.mountURL())
}
