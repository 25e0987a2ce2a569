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
	require.Equal(t, `bao secrets tune '-allowed-response-headers=X-$a' -allowed-response-headers=Link 'my pki'`, tuneCommand("my pki", []string{"X-$a", "Link"}))
}

func TestTheMountsURLHoldsTheNamespace(t *testing.T) {
	c := checkup{Options: Options{Settings: settings.Settings{Addr: "https://bao.example.net/v1/", Namespace: "east/", Mount: "pki"}}}
	require.Equal(t, "https://bao.example.net/v1/east/pki", c.mountURL())
}
