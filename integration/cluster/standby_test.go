package cluster

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// rounds gives a standby that answers from its own copy several chances to be caught behind.
const rounds = 5

// everywhere reads on each node at once after a write: first on the standbys, which have had the least time.
func (w *world) everywhere(c *stack.Client, check func(*stack.Client)) {
	for _, h := range append(slices.Clone(w.standbys), w.leader) {
		check(c.At(h.Node))
	}
}

type feedKey struct {
	Secret    string    `json:"secret"`
	ExpiresAt time.Time `json:"expires_at"`
}

// feedKeys returns the keys in a full listing, by secret.
func feedKeys(t *testing.T, c *stack.Client) map[string]feedKey {
	t.Helper()
	page, err := stack.Decode[struct{ Tenants []struct{ Keys []feedKey } }](read(t, c, "dns/feed/default"))
	require.NoError(t, err)
	keys := map[string]feedKey{}
	for _, tenant := range page.Tenants {
		for _, key := range tenant.Keys {
			keys[key.Secret] = key
		}
	}
	return keys
}

func (w *world) requireInFeed(t *testing.T, secret string, want bool) {
	t.Helper()
	w.everywhere(w.site.DNS.Client, func(c *stack.Client) {
		_, found := feedKeys(t, c)[secret]
		require.Equal(t, want, found, "whether the feed of %s has the key", c.API.Address())
	})
}

func (w *world) requireOnCRL(t *testing.T, serial string, want bool) {
	t.Helper()
	anyone, err := w.site.Client("")
	require.NoError(t, err)
	w.everywhere(anyone, func(c *stack.Client) {
		list, err := fetchCRL(t.Context(), c, w.site.Issuer)
		require.NoError(t, err)
		require.Equal(t, want, list.holds(serial), "whether the CRL of %s has %s", c.API.Address(), serial)
	})
}

func TestATenantIsOnboardedAndDeletedThroughAStandby(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, standby := range w.standbys {
		operator := w.site.Operator.At(standby.Node)
		write(t, operator, "tenants/tnew", fields{"index": 2})
		secret := read(t, operator, "tenants/tnew/keys/default").Text("secret")
		w.requireInFeed(t, secret, true)
		request, err := signRequest()
		require.NoError(t, err)
		serial := write(t, operator, "sign/tnew", request).Text("serial_number")

		require.NoError(t, operator.Delete(t.Context(), "tenants/tnew"))
		w.requireOnCRL(t, serial, true)
		w.requireInFeed(t, secret, false)
		w.everywhere(operator, func(c *stack.Client) {
			_, err := c.Read(t.Context(), "tenants/tnew")
			require.Equal(t, http.StatusNotFound, stack.Status(err), "%v", err)
		})
	}
}

func TestAKeyChangedThroughAStandbyIsCurrentOnEveryNode(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	tenant := w.demo.At(w.standbys[0].Node)
	secret := write(t, tenant, "self/keys/acme", fields{"types": "TXT"}).Text("secret")
	for range rounds {
		old := secret
		secret = write(t, tenant, "self/keys/acme/rotate", fields{"overlap": 0}).Text("secret")
		w.everywhere(tenant, func(c *stack.Client) { require.Equal(t, secret, read(t, c, "self/keys/acme").Text("secret")) })
		w.requireInFeed(t, secret, true)
		w.requireInFeed(t, old, false)
	}
	require.NoError(t, tenant.Delete(t.Context(), "self/keys/acme"))
	w.requireInFeed(t, secret, false)
}

func TestALeaseIsTakenRenewedAndRevokedThroughStandbys(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first, second := w.demo.At(w.standbys[0].Node), w.demo.At(w.standbys[1].Node)
	for _, creds := range []*stack.Response{read(t, first, "self/creds"), write(t, first, "self/creds", fields{"ttl": "10m"})} {
		secret := creds.Text("secret")
		w.requireInFeed(t, secret, true)
		before := feedKeys(t, w.site.DNS.Client)[secret].ExpiresAt

		_, err := second.API.Sys().RenewWithContext(t.Context(), creds.LeaseID, int(3*time.Hour/time.Second))
		require.NoError(t, err)
		w.everywhere(w.site.DNS.Client, func(c *stack.Client) {
			require.Greater(t, feedKeys(t, c)[secret].ExpiresAt.Sub(before), time.Hour)
		})

		require.NoError(t, second.API.Sys().RevokeWithContext(t.Context(), creds.LeaseID))
		w.requireInFeed(t, secret, false)
	}
}

func TestACertificateSignedAndRevokedThroughStandbysIsCurrentOnEveryNode(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for round := range rounds {
		tenant := w.demo.At(w.standbys[round%2].Node)
		request, err := signRequest()
		require.NoError(t, err)
		signed := write(t, tenant, "sign", request)
		serial := signed.Text("serial_number")
		w.everywhere(tenant, func(c *stack.Client) {
			require.Equal(t, signed.Text("certificate"), read(t, c, "self/certs/"+serial).Text("certificate"))
			require.Equal(t, serial, write(t, c, "sign", request).Text("serial_number"))
		})
		w.requireOnCRL(t, serial, false)

		write(t, tenant, "self/revoke", fields{"serial_number": serial})
		w.requireOnCRL(t, serial, true)
		require.NotEqual(t, serial, write(t, tenant, "sign", request).Text("serial_number"))
	}
}

func TestEveryNodeServesANewCAAsSoonAsItSigns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	anyone, err := w.site.Client("")
	require.NoError(t, err)
	for round := range rounds {
		operator := w.site.Operator.At(w.standbys[round%2].Node)
		issuer, err := w.site.CA.Sign(write(t, operator, "intermediate/generate/internal", fields{"key_type": "ec"}).Text("csr"))
		require.NoError(t, err)
		write(t, operator, "intermediate/set-signed", fields{"certificate": siteca.PEM(issuer, w.site.CA.Site, w.site.CA.Root)})
		w.everywhere(anyone, func(c *stack.Client) {
			for path, want := range map[string]string{"ca/pem": siteca.PEM(issuer), "ca_chain": siteca.PEM(issuer, w.site.CA.Site)} {
				text, err := c.File(t.Context(), path)
				require.NoError(t, err)
				require.Equal(t, strings.Fields(want), strings.Fields(string(text)), "%s of %s", path, c.API.Address())
			}
			_, err := fetchCRL(t.Context(), c, issuer)
			require.NoError(t, err)
		})
	}
}
