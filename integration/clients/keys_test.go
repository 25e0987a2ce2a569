package clients_test

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestAWrongDefaultAlgorithmIsNamedInTheHistory(t *testing.T) {
	t.Parallel()
	stacktest.Tool(t, "nsupdate", "bind9-dnsutils")
	w := newWorld(t)
	key := w.tenant.Key

	w.unchangedBy(func() {
		// MD5, as cert-manager, certbot and Ansible have it too.
		out, err := w.try(nil, "/bin/sh", "-ec", edit(t, w.configuration("nsupdate", key), "-k tdemo.key", "-y tdemo.:"+key.Secret))
		require.Error(t, err)
		require.Contains(t, out, "BADKEY")
		require.NotContains(t, out, "clocks")
		require.Contains(t, w.history(), "wrong algorithm hmac-md5.sig-alg.reg.int: set the client to hmac-sha256")

		lego, m := w.client("udp"), newUpdate()
		lego.key.Algorithm = dns.HmacSHA1
		replaceSet(m, w.parse("_acme-challenge 120 TXT token"))
		reply, err := lego.exchange(m, lego.key.Sign(m))
		require.ErrorIs(t, err, dns.ErrAuth)
		require.EqualValues(t, dns.RcodeBadKey, reply.IsTsig().Error)
		require.Contains(t, w.history(), "wrong algorithm hmac-sha1: set the client to hmac-sha256")
	})
}

func TestAKeyNameInAnotherCaseWorksAndComesBackAsSent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, network := range []string{"udp", "tcp"} {
		c, m, line := w.client(network), newUpdate(), "api 60 TXT "+network
		c.key.Name = strings.ToUpper(c.key.Name)
		replaceSet(m, w.parse(line))
		c.send(m, dns.RcodeSuccess)
		records, _ := c.transfer(zone)
		require.Subset(t, texts(records), texts(w.parse(line)))
	}
}
