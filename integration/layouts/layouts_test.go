package layouts_test

import (
	"errors"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestOneServerTakesUpdatesAndAnswersAnyone(t *testing.T) {
	t.Parallel()
	l := newLayout(t)
	l.run("guides/layouts.md", "One server")
	l.serve("guides/layouts.md", "One server")

	l.publish("tdemo.key", inside, www, "10.20.129.10")
	assert.Equal(t, []string{"10.20.129.10"}, tool.Dig(t, l.server, "-b", outside, www).Values())
}

func TestAServerThatFacesANetworkLimitsOnlyOutsiders(t *testing.T) {
	t.Parallel()
	stacktest.Tool(t, "openssl", "openssl")
	l := newLayout(t)
	l.run("guides/layouts.md", "One server")
	l.run("guides/public.md", "Turn them on")
	l.serve("guides/public.md", "Turn them on")
	assert.Regexp(t, `COOKIE: \w{48} \(good\)`, tool.Dig(t, l.server, "-b", outside, "+cookie", zone, "SOA").Text)

	assert.False(t, l.slipped(inside))
	stacktest.Eventually(t, "an outsider to be limited", func() error {
		if !l.slipped(outside) {
			return errors.New("its burst was answered")
		}
		return nil
	})
}

func TestAHiddenPrimaryFeedsItsSecondariesAndShowsNowhere(t *testing.T) {
	t.Parallel()
	l := newLayout(t)
	l.run("guides/layouts.md", "Hidden primary")
	l.serve("guides/layouts.md", "Hidden primary")
	bind, knot := l.secondaries()

	l.publish("tdemo.key", inside, www, "192.0.2.80")
	l.write("tenants/tnew", nil)
	for _, secondary := range []netip.AddrPort{bind, knot} {
		l.await(secondary, outside, www, "A", "NOERROR", "192.0.2.80")
		l.await(secondary, outside, "tnew."+stack.Domain, "SOA", "NOERROR")

		public := []string{"ns1." + stack.Domain + ".", "ns2." + stack.Domain + "."}
		assert.ElementsMatch(t, public, tool.Dig(t, secondary, zone, "NS").Values())
		assert.Equal(t, public[0], strings.Fields(tool.Dig(t, secondary, zone, "SOA").Values()[0])[0])
	}
	assert.Equal(t, "REFUSED", tool.Dig(t, l.server, "-b", outside, www).Status)
	assert.Equal(t, "NOERROR", tool.Dig(t, l.server, "-b", inside, www).Status)
}

func TestSplitHorizon(t *testing.T) {
	t.Parallel()
	const private, public = "10.20.129.10", "192.0.2.80"
	l := newLayout(t)
	l.run("guides/layouts.md", "Split horizon")
	l.serve("guides/layouts.md", "Split horizon")
	l.await(l.server, outside, zone, "SOA", "NOERROR")
	bind, knot := l.secondaries()

	// Each update comes from the other view's side.
	l.publish("internal.key", outside, "db."+zone, "10.20.129.11")
	l.publish("internal.key", outside, www, private)
	l.publish("public.key", inside, www, public)
	ask := func(t *testing.T, source string, args ...string) tool.Reply {
		return tool.Dig(t, l.server, slices.Concat([]string{"-b", source}, args)...)
	}
	signed := func(t *testing.T, source, keyFile string) []string {
		reply := ask(t, source, "-k", filepath.Join(l.dir, keyFile), www)
		require.True(t, reply.Verified(), reply.Text)
		return reply.Values()
	}

	t.Run("one address answers by the source", func(t *testing.T) {
		for _, transport := range []string{"+notcp", "+tcp"} {
			assert.Equal(t, []string{private}, ask(t, inside, transport, www).Values())
			assert.Equal(t, []string{public}, ask(t, outside, transport, www).Values())
			assert.Equal(t, "NOERROR", ask(t, inside, transport, "db."+zone).Status)
			assert.Equal(t, "NXDOMAIN", ask(t, outside, transport, "db."+zone).Status)
		}
		assert.Equal(t, []string{public}, ask(t, outside, "+subnet="+siteNetworks, www).Values(), "a client cannot claim a source")
	})
	t.Run("a signed query gets its key's view from anywhere", func(t *testing.T) {
		for _, source := range []string{inside, outside} {
			assert.Equal(t, []string{private}, signed(t, source, "internal.key"))
			assert.Equal(t, []string{public}, signed(t, source, "public.key"))
		}
	})
	t.Run("each secondary gets its key's view, and follows it", func(t *testing.T) {
		l := l.in(t)
		l.await(bind, inside, www, "A", "NOERROR", private)
		l.await(knot, outside, www, "A", "NOERROR", public)

		l.publish("internal.key", inside, "later."+zone, private)
		l.publish("public.key", inside, "later."+zone, public)
		l.await(bind, inside, "later."+zone, "A", "NOERROR", private)
		l.await(knot, outside, "later."+zone, "A", "NOERROR", public)
		assert.Equal(t, "NOERROR", tool.Dig(t, bind, "db."+zone).Status)
		assert.Equal(t, "NXDOMAIN", tool.Dig(t, knot, "db."+zone).Status)
	})
	t.Run("a source that matches no pool is refused, unless it signs", func(t *testing.T) {
		const stranger = "127.0.3.9"
		l := l.in(t)
		l.write("pools/public", stack.Fields{"match_clients": outside + "/32"})
		l.await(l.server, stranger, www, "A", "REFUSED")
		assert.Equal(t, []string{public}, ask(t, outside, www).Values())
		assert.Equal(t, []string{public}, signed(t, stranger, "public.key"))
	})
}
